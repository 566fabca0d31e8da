"""This module turns what a web server sent into text for a model. It does no I/O."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from harness.kernel import ToolError
from harness.workspace.text.strings import BOM

_CLUTTER = ["script", "style", "noscript", "template", "svg", "iframe", "nav", "button", "select", "dialog"]
_TEXTUAL = re.compile(r"^$|^text/|json|xml|javascript|yaml|toml")
_CONVERTER = MarkdownConverter(heading_style="ATX", bullets="-", escape_underscores=False, escape_asterisks=False)


def readable(body: bytes, kind: str, charset: str | None, url: str) -> str:
    """Returns `body` as text, with HTML converted to Markdown.

    `kind` is the media type. Raises `ToolError` if the body is not text, or if its character set is unknown.
    """
    if kind in ("text/html", "application/xhtml+xml"):
        return _markdown(BeautifulSoup(body, "lxml", from_encoding=charset), url)
    if not _TEXTUAL.search(kind) and (b"\0" in body[:8000] or kind != "application/octet-stream"):
        raise ToolError(f"It is {kind[:100]}, not text. Download it with a command if you need it.")
    try:
        return body.decode(charset or "utf-8", "replace").removeprefix(BOM)
    except LookupError:
        raise ToolError(f"It is in an unknown character set: {charset!r:.50}.") from None


def _markdown(page: BeautifulSoup, url: str) -> str:
    title = " ".join(page.title.get_text().split()) if page.title else ""
    content = page.find("main") or page.find(role="main") or page.body or page
    assert isinstance(content, Tag)
    for tag in content.find_all(True):
        if tag.name in _CLUTTER or tag.has_attr("hidden"):
            tag.clear()
        elif tag.name == "img":
            tag.name, tag.string = "span", str(tag.get("alt", ""))
        elif tag.name == "a":
            _link(tag, url)
    try:
        text = _CONVERTER.convert_soup(content)
    except RecursionError:
        text = content.get_text("\n", strip=True)
    return "\n\n".join(filter(None, [title, re.sub(r"\n{3,}", "\n\n", text).strip()]))


def _link(tag: Tag, url: str) -> None:
    """Strips a link's attributes, and gives the link an absolute `href` if its address can be fetched in turn."""
    target, tag.attrs = str(tag.get("href", "#")), {}
    with suppress(ValueError):
        if not target.startswith("#") and (whole := urljoin(url, target)).startswith("http"):
            tag["href"] = whole
