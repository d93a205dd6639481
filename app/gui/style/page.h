#pragma once

#include "app/gui/style/theme.h"

#include <QTextBrowser>

#include <functional>
#include <vector>

namespace placelens::gui {

/// An HTML fragment. The constructors escape their argument, so a name from a model cannot inject markup.
class Html
{
public:
    Html() = default;
    Html(const QString& text);
    Html(const char* text);

    /// `attributes` is not escaped and must not contain untrusted input.
    Html wrapInTag(const QString& tag, const QString& attributes = {}) const;
    Html toBold() const { return wrapInTag("b"); }
    Html toItalic() const { return wrapInTag("i"); }

    Html& operator+=(const Html& suffix);
    const QString& getMarkup() const { return m_markup; }

private:
    QString m_markup;
};

Html operator+(Html text, const Html& suffix);

/// A read-only page of headings, fields, bars and links, regenerated whenever the displayed data changes.
class Page : public QTextBrowser
{
public:
    explicit Page(QWidget* parent = nullptr);

protected:
    virtual void writeContent() = 0;
    /// Calls writeContent() and preserves the scroll offset.
    void rebuildContent();

    Html applyColor(const Html& text, ColorRole colorRole) const;
    Html createLink(const Html& text, std::function<void()> linkHandler);

    void addHeading(const QString& text);
    void addParagraph(const Html& text);
    /// Appends a row to the current table, starting a new table if none is open.
    void addRow(const Html& cells);
    void addField(const QString& label, const Html& value);
    void addBar(const Html& label, double fraction, ColorRole colorRole, const Html& value);

private:
    void flushTable();

    Html m_body;
    Html m_pendingRows;
    std::vector<std::function<void()>> m_linkHandlers;
};

} // namespace placelens::gui
