#include "app/gui/style/image_export.h"

#include "app/gui/style/formatting.h"
#include "core/base/error.h"
#include "core/base/files.h"

#include <QBuffer>
#include <QImage>
#include <QPainter>
#include <QSvgGenerator>

#include <cmath>

namespace placelens::gui {
namespace {

void drawSvg(QIODevice& output, QSize size, const std::function<void(QPainter&)>& drawContent)
{
    QSvgGenerator svgGenerator(QSvgGenerator::SvgVersion::Svg11); // The default SVG version has no clipping.
    svgGenerator.setOutputDevice(&output);
    svgGenerator.setSize(size);
    svgGenerator.setViewBox(QRect({}, size));
    svgGenerator.setResolution(96);
    svgGenerator.setTitle("PlaceLens");
    svgGenerator.setDescription({});
    QPainter painter(&svgGenerator);
    drawContent(painter);
}

void drawPng(QIODevice& output, QSize size, const std::function<void(QPainter&)>& drawContent)
{
    constexpr double kMaxSideLength = 32'000; // Maximum image side that QPainter supports, in pixels.
    constexpr double kMaxPixelCount = 64e6;
    constexpr double kMinScale = 0.6;
    const double scale = std::min({2.0, kMaxSideLength / std::max(size.width(), size.height()),
                                   std::sqrt(kMaxPixelCount / size.width() / size.height())});
    if (scale < kMinScale)
        throw Error("the image ({}x{} pixels) is too large for a PNG. Save it as SVG, or collapse some modules.",
                    size.width(), size.height());
    QImage image(size * scale, QImage::Format_RGB32);
    QPainter painter(&image);
    painter.scale(scale, scale);
    drawContent(painter);
    painter.end();
    if (!image.save(&output, "PNG"))
        throw Error("not enough memory for a {}x{} PNG image. Save it as SVG.", size.width(), size.height());
}

} // namespace

void writeImage(const QString& file, QSize size, const std::function<void(QPainter&)>& drawContent)
{
    QBuffer buffer;
    buffer.open(QIODevice::WriteOnly);
    (file.endsWith(".svg", Qt::CaseInsensitive) ? drawSvg : drawPng)(buffer, size, drawContent);
    writeFileAtomically(toPath(file), std::string_view(buffer.data()));
}

bool isImageFile(const std::filesystem::path& path)
{
    const std::string header = readFileHeader(path);
    return header.starts_with("\x89PNG") || (header.starts_with('<') && header.contains("<svg"));
}

} // namespace placelens::gui
