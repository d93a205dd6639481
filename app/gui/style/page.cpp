#include "app/gui/style/page.h"

#include <QScrollBar>

#include <algorithm>

namespace placelens::gui {

Html::Html(const QString& text)
    : m_markup(text.toHtmlEscaped().replace('\n', "<br>"))
{}

Html::Html(const char* text)
    : Html(QString(text))
{}

Html Html::wrapInTag(const QString& tag, const QString& attributes) const
{
    Html result;
    result.m_markup = '<' + tag + ' ' + attributes + '>' + m_markup + "</" + tag + '>';
    return result;
}

Html& Html::operator+=(const Html& suffix)
{
    m_markup += suffix.m_markup;
    return *this;
}

Html operator+(Html text, const Html& suffix)
{
    text += suffix;
    return text;
}

Page::Page(QWidget* parent)
    : QTextBrowser(parent)
{
    setOpenLinks(false);
    setFrameShape(QFrame::NoFrame);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    document()->setDocumentMargin(10);
    connect(this, &QTextBrowser::anchorClicked, this, [this](const QUrl& url) {
        // Copy the handler: a handler may call rebuildContent(), which clears m_linkHandlers.
        const std::function<void()> linkHandler = m_linkHandlers.at(url.path().toUInt());
        linkHandler();
    });
}

void Page::rebuildContent()
{
    m_body = {};
    m_linkHandlers.clear();
    writeContent();
    flushTable();
    const int scrollOffset = verticalScrollBar()->value();
    setHtml(m_body.getMarkup());
    verticalScrollBar()->setValue(scrollOffset);
}

Html Page::applyColor(const Html& text, ColorRole colorRole) const
{
    return text.wrapInTag("span", "style='color:" + getColor(colorRole, palette()).name() + "'");
}

Html Page::createLink(const Html& text, std::function<void()> linkHandler)
{
    m_linkHandlers.push_back(std::move(linkHandler));
    return text.wrapInTag("a", QString("href='action:%1' style='text-decoration:none; color:%2'")
                                   .arg(m_linkHandlers.size() - 1)
                                   .arg(palette().color(QPalette::Link).name()));
}

void Page::addHeading(const QString& text)
{
    flushTable();
    m_body +=
        applyColor(Html(text).toBold(), ColorRole::Muted).wrapInTag("p", "style='margin-top:12px; margin-bottom:2px'");
}

void Page::addParagraph(const Html& text)
{
    flushTable();
    m_body += text.wrapInTag("p", "style='margin-top:2px; margin-bottom:4px'");
}

void Page::addRow(const Html& cells)
{
    m_pendingRows += cells.wrapInTag("tr");
}

void Page::addField(const QString& label, const Html& value)
{
    addRow(applyColor(label, ColorRole::Muted).wrapInTag("td", "width='36%'") + value.wrapInTag("td", "width='64%'"));
}

void Page::addBar(const Html& label, double fraction, ColorRole colorRole, const Html& value)
{
    const auto makeBarCell = [](int percent, const QColor& color) {
        const QString attributes =
            QString("width='%1%' bgcolor='%2' style='font-size:6px'").arg(percent).arg(color.name());
        return percent > 0 ? Html().wrapInTag("td", attributes) : Html();
    };
    const int filledPercent = std::clamp(qRound(100 * fraction), fraction > 0 ? 1 : 0, 100);
    const Html trackCells = makeBarCell(filledPercent, getColor(colorRole, palette())) +
                            makeBarCell(100 - filledPercent, palette().color(QPalette::Window));
    addRow(label.wrapInTag("td", "width='52%'") +
           trackCells.wrapInTag("tr")
               .wrapInTag("table", "width='100%' cellspacing='0'")
               .wrapInTag("td", "width='18%' valign='middle'") +
           value.wrapInTag("td", "width='30%' align='right'"));
}

void Page::flushTable()
{
    if (!m_pendingRows.getMarkup().isEmpty())
        m_body += std::exchange(m_pendingRows, {}).wrapInTag("table", "width='100%' cellspacing='0' cellpadding='1'");
}

} // namespace placelens::gui
