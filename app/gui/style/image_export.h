#pragma once

#include "core/base/file_kind.h"

#include <QSize>
#include <QString>

#include <functional>

class QPainter;

namespace placelens::gui {

bool isImageFile(const std::filesystem::path& path);

inline constexpr FileKind kImageKind{"an SVG or PNG image", isImageFile};

/// Atomically writes the output of `drawContent` to `file`: as SVG if the extension is .svg, and otherwise as PNG.
void writeImage(const QString& file, QSize size, const std::function<void(QPainter&)>& drawContent);

} // namespace placelens::gui
