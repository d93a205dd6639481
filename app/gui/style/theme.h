#pragma once

#include "core/cost/device.h"

#include <QBrush>
#include <QPalette>

namespace placelens::gui {

enum class Theme : std::uint8_t { System, Light, Dark };

/// Sets the application's style, font and palette.
void applyTheme(Theme theme);

/// Semantic colour. Item models and charts store roles instead of colours, so a theme change only needs a repaint.
enum class ColorRole : std::uint8_t { Text, Muted, Cpu, Accelerator, Transfer, Success, Error, Warning };

inline ColorRole getDeviceColorRole(Device device)
{
    return device == Device::Cpu ? ColorRole::Cpu : ColorRole::Accelerator;
}

/// Encodes whether a time is measured, emulated or stale, so that colour is not the only indicator.
enum class FillPattern : std::uint8_t { Solid, Emulated, Stale };

/// The hues are from the Okabe-Ito palette, which stays distinguishable under common colour vision deficiencies.
QColor getColor(ColorRole colorRole, const QPalette& palette);
/// Blends `color` over the QPalette::Base colour with opacity `intensity`.
QColor blendWithBackground(const QColor& color, double intensity, const QPalette& palette);
QBrush makeBrush(const QColor& color, FillPattern fillPattern);

} // namespace placelens::gui
