"""This module manages the prompt at the bottom of the terminal. All else is printed above it, into the scrollback."""

from collections.abc import Callable
from typing import cast

from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Filter
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.layout import BufferControl, Dimension, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import ConditionalProcessor, PasswordProcessor
from prompt_toolkit.output import Output
from prompt_toolkit.renderer import Renderer
from prompt_toolkit.styles import Style

_MAX_PROMPT_ROWS = 10
_MAX_MENU_ROWS = 8
_STYLE = Style.from_dict(
    {
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default fg:default reverse",
        "completion-menu.meta.completion": "bg:default fg:ansibrightblack",
        "completion-menu.meta.completion.current": "bg:default fg:default",
        "scrollbar.background": "bg:default",
    }
)


class Screen:
    """A screen draws the prompt between the lines that the callbacks `above` and `below` return.

    `above` gets the number of rows that it may fill. Both callbacks return lines that are ready for the terminal.
    """

    def __init__(
        self,
        buffer: Buffer,
        keys: KeyBindings,
        above: Callable[[int], list[str]],
        below: Callable[[], list[str]],
        is_secret: Filter,
    ) -> None:
        self.title = ""
        """This is the title of the terminal's window or tab."""
        self._shown_title = ""
        self._unprinted: list[str] = []

        def margin(line: int, wrap: int) -> AnyFormattedText:
            return [("ansicyan bold", "  " if line or wrap else "> ")]

        def text(lines: Callable[[], list[str]]) -> Window:
            return Window(FormattedTextControl(lambda: ANSI("\n".join(lines()))), dont_extend_height=True)

        prompt = Window(
            BufferControl(buffer, [ConditionalProcessor(PasswordProcessor("•"), is_secret)]),
            height=Dimension(max=_MAX_PROMPT_ROWS),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=margin,
        )
        rows = [text(lambda: above(self._room())), prompt, CompletionsMenu(_MAX_MENU_ROWS), text(below), Window()]
        self.app: Application[None] = Application(
            Layout(HSplit(rows), prompt),
            _STYLE,
            key_bindings=keys,
            erase_when_done=True,
            min_redraw_interval=0.04,
            refresh_interval=1,
            before_render=self._print,
        )
        self.app.ttimeoutlen = 0.05  # or Escape would wait to become Alt and a key

    async def run(self) -> None:
        try:
            await self.app.run_async()
        finally:
            self.app.output.clear_title()
            self.app.output.flush()

    def show(self, lines: list[str]) -> None:
        self._unprinted += lines
        self.app.invalidate()

    def _room(self) -> int:
        return max(self.app.output.get_size().rows - _MAX_PROMPT_ROWS, 3)

    def _print(self, app: Application[None]) -> None:
        """Updates the title, and writes the lines that are waiting to be printed above the prompt.

        This avoids `run_in_terminal`, which leaves raw mode for a moment and would echo what is being typed.
        """
        if self.title != self._shown_title:
            self._shown_title = self.title
            app.output.set_title(self.title)
        if self._unprinted:
            _erase_prompt(app.renderer)
            app.output.write_raw("".join(f"{line}\r\n" for line in self._unprinted))
            self._unprinted.clear()


def _erase_prompt(renderer: Renderer) -> None:
    """Erases the prompt and leaves bracketed paste on.

    `Renderer.erase` alone would turn bracketed paste off until the next drawing, and each line of a paste in between
    would be sent as if typed.
    """
    output = renderer.output
    renderer.output = cast(Output, _KeepsBracketedPaste(output))
    try:
        renderer.erase()
    finally:
        renderer.output = output


class _KeepsBracketedPaste:
    """This passes every call on to an `Output`, except for the one that turns bracketed paste off."""

    def __init__(self, output: Output) -> None:
        self._output = output

    def disable_bracketed_paste(self) -> None:
        pass

    def __getattr__(self, name: str) -> object:
        return getattr(self._output, name)
