"""This module draws text for the terminal. It adds its own colours, and removes all control codes from the text."""

import os
import shutil
from collections.abc import Iterable
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement, TableElement
from rich.padding import Padding
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from orca_client.printer import harmless

# With HTML on, `Vec<T>` would vanish.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
# Only the terminal's own sixteen colours and no backgrounds, so that it suits light and dark alike.
_THEME = Theme({"markdown.code": "cyan", "markdown.code_block": "none", "markdown.link_url": "dim"})
_DIFF_STYLES = {"+": "green", "-": "red"}


def lines(what: RenderableType) -> list[str]:
    """Renders `what` as lines that are wrapped to the terminal's current width.

    No line is padded, so that the scrollback survives a resize. A line of code is left for the terminal to wrap, so
    that it is copied in one piece.
    """
    console = Console(width=max(shutil.get_terminal_size().columns - 1, 10), theme=_THEME, markup=False, emoji=False)
    return [_painted(line) for line in Segment.split_lines(console.render(what))]


def styled(*parts: tuple[str, str], cut: bool = False) -> Text:
    """Joins `parts`, each a text and its style, into one `Text`. With `cut`, a long line is cut short, not wrapped."""
    pieces = ((harmless(text), style) for text, style in parts)
    return Text.assemble(*pieces, no_wrap=cut, overflow="ellipsis" if cut else "fold", tab_size=4)


def indented(text: str, style: str, cells: int = 2) -> Padding:
    """Returns `text` with a margin that its wrapped lines keep too."""
    return Padding(styled((text, style)), (0, 0, 0, cells), expand=False)


def question(title: str) -> Text:
    return styled(("? ", "yellow bold"), (title, "bold"))


def diff(rows: Iterable[str], indent: str = "  ") -> Text:
    return Text("\n").join(styled((indent + row, _DIFF_STYLES.get(row[:1], "dim"))) for row in rows)


def markdown(text: str) -> Markdown:
    made = _Markdown("", code_theme="ansi_dark", hyperlinks=False)
    made.parsed = _PARSER.parse(harmless(text))
    for token in (each for block in made.parsed for each in block.children or ()):
        if token.markup == "__":  # models mean a name such as __init__.py, and write bold text with asterisks
            token.type, token.content, token.nesting = "text", token.markup, 0
    return made


def _painted(line: list[Segment]) -> str:
    while line and not line[-1].text.strip():
        line.pop()
    painted = []
    for index, (text, style, _) in enumerate(line, 1):
        text = harmless(text.rstrip() if index == len(line) else text)  # an entity may have become a control
        style = style and (style.without_color if os.environ.get("NO_COLOR") else style)
        painted.append(style.render(text, color_system=ColorSystem.STANDARD) if style else text)
    return "".join(painted)


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Renders the code block without a margin, so that the code can be copied."""
        code = str(self.text).rstrip().expandtabs(4)
        syntax = Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True)
        if options.max_width < console.width:  # a list or a quotation would cut a long line short
            yield syntax
        else:
            yield from syntax.highlight(code).render(console)


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Renders the table with each long word wrapped, and none cut short."""
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
        "table_open": _Table,
    }
