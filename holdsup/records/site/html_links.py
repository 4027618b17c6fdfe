"""Rendering links, pictures and the other files of the record as HTML."""

from html import escape

from holdsup.records.site import urls
from holdsup.records.site.attachments import PublishedFile
from holdsup.records.site.links import LinkResolver, LinkTarget
from holdsup.records.site.svg import svg_uri


def link_html(target: LinkTarget, content: str, id: str = "") -> str:
    """Wrap HTML in a link, if the target has a URL, and put the target's flag after it."""
    html = content
    if target.url is not None:
        if target.item:
            attributes = ' class="ref"'
        elif urls.SAFE_SCHEMES.match(target.url):
            attributes = ' rel="noreferrer"'
        else:
            attributes = ""
        html = f'<a href="{escape(target.url)}"{attributes}>{content}</a>'
    if id:
        html = f'<span id="{id}">{html}</span>'
    if target.flag:
        title = f' title="{escape(target.why)}"' if target.why else ""
        html += f'<span class="flag"{title}>{target.flag}</span>'
    return html


def embedded_file_html(file: PublishedFile, description: str, width: str, links: LinkResolver) -> str:
    """Render a picture or a player. A document becomes a link."""
    source = svg_uri(file.data) if file.name.endswith(".svg") else links.publish(file)
    description = escape(description)
    size = f' width="{width}"' if width else ""
    if file.kind == "image":
        return f'<img src="{source}" alt="{description}"{size} loading="lazy">'
    if file.kind == "document":
        return f'<a href="{source}" class="attachment">{description}</a>'
    return f'<{file.kind} src="{source}" title="{description}"{size} controls preload="metadata"></{file.kind}>'
