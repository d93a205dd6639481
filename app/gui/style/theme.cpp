#include "app/gui/style/theme.h"

#include <QApplication>
#include <QFontDatabase>
#include <QProxyStyle>
#include <QStyleHints>
#include <QStyleOption>
#include <QToolTip>

#include <array>

namespace placelens::gui {
namespace {

struct ThemedColor
{
    QRgb lightRgb = 0;
    QRgb darkRgb = 0;

    QColor resolve(bool isDark) const { return isDark ? darkRgb : lightRgb; }
};

/// Qt's Fusion style with flat toolbars, and check boxes that are visible on a dark background.
class WorkbenchStyle : public QProxyStyle
{
public:
    WorkbenchStyle()
        : QProxyStyle("fusion")
    {}

    void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
                       const QWidget* widget) const override
    {
        const auto* buttonOption = qstyleoption_cast<const QStyleOptionButton*>(option);
        if (!buttonOption || (element != PE_IndicatorCheckBox && element != PE_IndicatorRadioButton)) {
            QProxyStyle::drawPrimitive(element, option, painter, widget);
            return;
        }
        QStyleOptionButton outlinedOption = *buttonOption; // Fusion derives the outline from QPalette::Window.
        outlinedOption.palette.setColor(QPalette::Window, QColor(0xb4b9c0));
        QProxyStyle::drawPrimitive(element, &outlinedOption, painter, widget);
    }

    void drawControl(ControlElement element, const QStyleOption* option, QPainter* painter,
                     const QWidget* widget) const override
    {
        if (element != CE_ToolBar)
            QProxyStyle::drawControl(element, option, painter, widget);
    }

    int styleHint(StyleHint hint, const QStyleOption* option, const QWidget* widget,
                  QStyleHintReturn* result) const override
    {
        return hint == SH_DialogButtonBox_ButtonsHaveIcons ? 0 : QProxyStyle::styleHint(hint, option, widget, result);
    }

    QSize sizeFromContents(ContentsType type, const QStyleOption* option, const QSize& contents,
                           const QWidget* widget) const override
    {
        QSize size = QProxyStyle::sizeFromContents(type, option, contents, widget);
        if (type == CT_PushButton)
            size.setWidth(std::min(size.width(), contents.width() + 24));
        return size;
    }
};

QPalette makePalette(bool isDark)
{
    QPalette palette(ThemedColor{0xfbfbfc, 0x282c32}.resolve(isDark), ThemedColor{0xeff0f2, 0x292d32}.resolve(isDark));
    const QColor textColor = ThemedColor{0x1d2125, 0xe6e8eb}.resolve(isDark);
    const QColor mutedColor = ThemedColor{0x626a73, 0x9aa3ad}.resolve(isDark);
    const QColor accentColor = ThemedColor{0x2462c4, 0x3f7fe0}.resolve(isDark);
    for (const QPalette::ColorRole role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText}) {
        palette.setColor(role, textColor);
        palette.setColor(QPalette::Disabled, role, ThemedColor{0x9ba1a8, 0x6b737c}.resolve(isDark));
    }
    palette.setColor(QPalette::Base, ThemedColor{0xffffff, 0x1c1f23}.resolve(isDark));
    palette.setColor(QPalette::AlternateBase, ThemedColor{0xf6f7f9, 0x22262b}.resolve(isDark));
    palette.setColor(QPalette::Mid, ThemedColor{0xd0d4da, 0x444b54}.resolve(isDark));
    palette.setColor(QPalette::PlaceholderText, mutedColor);
    palette.setColor(QPalette::Highlight, ThemedColor{0xcfe1fb, 0x2b4a78}.resolve(isDark));
    palette.setColor(QPalette::HighlightedText, textColor);
    palette.setColor(QPalette::Accent, accentColor);
    palette.setColor(QPalette::Link, ThemedColor{0x1d5ab8, 0x82b4ff}.resolve(isDark));
    palette.setColor(QPalette::ToolTipBase, palette.color(QPalette::Button));
    palette.setColor(QPalette::ToolTipText, textColor);
    return palette;
}

/// Without a desktop environment, Qt requests "Sans Serif", which a minimal fontconfig maps to an arbitrary font.
QFont makeSansSerifFont()
{
    QFont font = QFontDatabase::systemFont(QFontDatabase::GeneralFont);
    QStringList families{"Noto Sans", "Ubuntu", "Liberation Sans", "DejaVu Sans"};
    if (font.family().compare("Sans Serif", Qt::CaseInsensitive) != 0)
        families.prepend(font.family());
    font.setFamilies(families);
    font.setStyleHint(QFont::SansSerif);
    return font;
}

} // namespace

void applyTheme(Theme theme)
{
    const bool isDark = theme == Theme::System ? QGuiApplication::styleHints()->colorScheme() == Qt::ColorScheme::Dark
                                               : theme == Theme::Dark;
    if (!dynamic_cast<WorkbenchStyle*>(QApplication::style()))
        QApplication::setStyle(new WorkbenchStyle);
    QApplication::setFont(makeSansSerifFont());
    QApplication::setPalette(makePalette(isDark));
    QToolTip::setPalette(QApplication::palette());
}

QColor getColor(ColorRole colorRole, const QPalette& palette)
{
    const bool isDark = palette.color(QPalette::Base).lightness() < 128;
    switch (colorRole) {
    case ColorRole::Text:
        return palette.color(QPalette::Active, QPalette::Text);
    case ColorRole::Muted:
        return palette.color(QPalette::Active, QPalette::PlaceholderText);
    case ColorRole::Cpu:
        return ThemedColor{0x0072b2, 0x56b4e9}.resolve(isDark);
    case ColorRole::Accelerator:
        return ThemedColor{0xe08a00, 0xe69f00}.resolve(isDark);
    case ColorRole::Transfer:
        return ThemedColor{0xb4548a, 0xcc79a7}.resolve(isDark);
    case ColorRole::Success:
        return ThemedColor{0x007d5b, 0x2fc49b}.resolve(isDark);
    case ColorRole::Error:
        return ThemedColor{0xc4410b, 0xff7d4d}.resolve(isDark);
    case ColorRole::Warning:
        return ThemedColor{0x8a6100, 0xf0d442}.resolve(isDark);
    }
    return {};
}

QColor blendWithBackground(const QColor& color, double intensity, const QPalette& palette)
{
    const QColor baseColor = palette.color(QPalette::Active, QPalette::Base);
    const auto interpolateChannel = [&](int startValue, int endValue) {
        return qRound(startValue + (endValue - startValue) * intensity);
    };
    return {interpolateChannel(baseColor.red(), color.red()), interpolateChannel(baseColor.green(), color.green()),
            interpolateChannel(baseColor.blue(), color.blue())};
}

QBrush makeBrush(const QColor& color, FillPattern fillPattern)
{
    constexpr std::array kPatterns{Qt::SolidPattern, Qt::BDiagPattern, Qt::Dense5Pattern};
    return {color, kPatterns.at(std::to_underlying(fillPattern))};
}

} // namespace placelens::gui
