"""This module joins the parts of the chat, and binds the keys."""

import asyncio
import shlex
import sys
import time
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.key_binding import KeyBindings

from orca_client import Client, DaemonError
from orca_client.chat.commands import Commands
from orca_client.chat.completion import Completions, Prompts
from orca_client.chat.conversation import Conversation
from orca_client.chat.footer import Footer
from orca_client.chat.modes import ModeCycle
from orca_client.chat.questions import Questions
from orca_client.chat.screen import Screen
from orca_client.chat.setup import GIVEN_UP, Setup
from orca_client.chat.transcript import Transcript
from orca_client.printer import harmless

_AGAIN_SECONDS = 2
_LONG_RUN_SECONDS = 5


async def chat(
    flags: Sequence[str], session_id: str | None, chosen: Mapping[str, object], is_isolated: bool = False
) -> int:
    """Runs the chat until the user leaves, and returns the exit code. `flags` are passed to the daemon.

    If `session_id` names a stored session, it is opened and the settings in `chosen` are applied to it. Otherwise a new
    session starts, which works in a copy of the project if `is_isolated` is true.
    """
    made = _Chat()
    made.conversation.is_isolated = is_isolated
    if code := await _run(made, flags, session_id, chosen):
        return code
    if made.conversation.leaving_note:
        print(f"\n{harmless(made.conversation.leaving_note)}")
    elif made.conversation.prompts:
        print(f"\nTo go on: {shlex.join(['orca-daemon', '--resume', made.conversation.id, *flags])}")
    return 0


async def set_up(flags: Sequence[str]) -> int:
    """Runs a chat that ends once a model is chosen, and returns the exit code: 0 if a new daemon could use the
    model.
    """
    if code := await _run(_Chat(is_for_setup=True), flags, None, {}):
        return code
    async with Client(flags=flags) as client:
        problems = (await client.status())["problems"]
    print(harmless(" ".join(problems) or "The model is set up."))
    return int(bool(problems))


async def _run(made: "_Chat", flags: Sequence[str], session_id: str | None, chosen: Mapping[str, object]) -> int:
    serving = asyncio.create_task(made.conversation.serve(flags, session_id, chosen, made.commands.table))
    serving.add_done_callback(lambda _: made.leave())
    try:
        await made.screen.run()
        await made.conversation.drafts.flush()
    finally:
        serving.cancel()
        await asyncio.wait([serving])
    if not serving.cancelled() and (error := serving.exception()):
        if not isinstance(error, DaemonError):
            raise error
        advice = " (--fork)" if error.cause == "locked" else ""
        print(f"orca-daemon: {harmless(str(error))}{advice}", file=sys.stderr)
        return 1
    return 0


class _Chat:
    def __init__(self, *, is_for_setup: bool = False) -> None:
        self._is_for_setup = is_for_setup
        self._transcript = Transcript(lambda lines: self.screen.show(lines))
        self._questions = Questions(self._transcript, self._redraw, self._ring_for_run)
        self._returned_while_editing: list[str] | None = None
        """This is a list while the input is open in $EDITOR, whose result will replace the input's text."""
        self.conversation = Conversation(self._transcript, self._questions, self._redraw, self._greet, self._give_back)
        self._setup = Setup(self.conversation, self._transcript, self._questions, self._offer, self._type_in)
        self.commands = Commands(self.conversation, self._transcript, self._questions, self._setup, self.leave)
        self._completions = Completions(self.conversation, self.commands)
        self._history = Prompts(self.conversation)
        self._input = Buffer(
            self._completions,
            history=self._history,
            complete_while_typing=Condition(lambda: not self._questions.wants_line),
            tempfile_suffix=".md",
            on_text_changed=lambda _: self._note_draft(),
            on_text_insert=lambda _: self._modes.withdraw_offer(),
        )
        self._footer = Footer(self.conversation, self._transcript, self._questions)
        self.screen: Screen = Screen(
            self._input,
            self._keys(),
            lambda height: self._footer.above(height, self._is_in_the_way()),
            self._below,
            Condition(lambda: self._questions.is_secret),
        )
        self.screen.app.key_processor.before_key_press += lambda _: self._note_key()
        self.screen.app.key_processor.after_key_press += lambda _: self._place_aside()
        self._typing_since = 0.0
        """This is the monotonic time of the last key that found the input empty. It is 0 for text that came back."""
        self._may_leave_until = 0.0
        self._running_since: float | None = None
        self._aside = ""
        self._own_command_count = 0
        self._modes = ModeCycle(self.conversation)

    def leave(self) -> None:
        if self.screen.app.is_running and not self.screen.app.is_done:
            self.screen.app.exit()

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()
        keys.add("enter")(lambda event: self._enter())
        keys.add("c-j")(lambda event: self._input.insert_text("\n"))
        keys.add("escape", "enter")(lambda event: self._input.insert_text("\n"))
        is_alone = Condition(lambda: not self.screen.app.key_processor.input_queue)  # Alt and a key come together
        keys.add("escape", eager=is_alone)(lambda event: self._escape())
        keys.add("c-c")(lambda event: self._interrupt())
        keys.add("<sigint>")(lambda event: self._interrupt())
        keys.add("c-d")(lambda event: self._input.delete() if self._input.text else self.leave())
        keys.add("c-s")(lambda event: self._set_aside())
        keys.add("tab", filter=Condition(self._may_queue))(lambda event: self._enter(queue=True))
        keys.add("s-tab", filter=~has_completions)(lambda event: self._start(self._modes.step()))
        is_at_top = ~has_completions & Condition(lambda: not self._input.document.cursor_position_row)
        for key in "up", "c-p":
            keys.add(key, filter=is_at_top)(lambda event: self._recall())
        is_at_bottom = ~has_completions & Condition(lambda: self._input.document.on_last_line)
        for key in "down", "c-n":
            keys.add(key, filter=is_at_bottom)(lambda event: self._recall_later())
        keys.add("c-y", filter=Condition(lambda: self._questions.wants_pick))(lambda event: self._pick_all())
        keys.add("c-o")(lambda event: self._show_last_output())
        for chord in ("c-g",), ("c-x", "c-e"):
            keys.add(*chord, filter=Condition(lambda: not self._questions.is_secret))(lambda event: self._edit())
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        return keys

    def _enter(self, *, queue: bool = False) -> None:
        buffer = self._input
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
            if not buffer.text.startswith("/") or buffer.text.endswith(" "):
                return
        if buffer.document.char_before_cursor == "\\":
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
            return
        text, is_shell = _trimmed(buffer.text), self._is_shell()
        if self._modes.offered:
            self._start(self._modes.confirm())
            return
        if not text and self.conversation.plan_mode and not self._questions.choices:
            self._start(self._submit("/approve", time.monotonic()))
        if not (text or self._questions.wants_line or self._questions.wants_pick):
            return
        if self.conversation.is_running and self._questions.is_stray(text, self._typing_since):
            self._transcript.note(f"“{text}” came too soon, and was not sent.", "warning")
            buffer.text = ""
            return
        if self._own_command_count and not (is_shell or text.startswith("/") or self._questions.choices):
            self._transcript.note("Your command is still running. Send this when it has ended, so its output goes too.")
            return
        if (is_answer := self._questions.take(text, self._typing_since)) is False:
            return
        buffer.reset(append_to_history=not is_answer)
        self._note_draft()
        self._completions.offered.clear()
        if not is_answer:
            self._questions.move_on(is_running=self.conversation.is_running)
            self._start(self._shell(text) if is_shell else self._submit(text, self._typing_since, queue))

    def _recall(self) -> None:
        """Takes back the waiting prompts, or else recalls an earlier one, unless that would replace unsent text."""
        if self.conversation.waiting and not self._questions.wants_line:
            self._start(self.conversation.take_back())
        elif not self._input.text or self._history.has(self._input.text):
            self._input.history_backward()

    def _recall_later(self) -> None:
        if self._history.has(self._input.text):
            self._input.history_forward()

    def _note_key(self) -> None:
        if not self._input.text:
            self._typing_since = time.monotonic()

    def _note_draft(self) -> None:
        if not self._questions.wants_line:  # which may be a key
            self.conversation.drafts.note("\n".join(filter(None, (self._aside, self._input.text))))

    def _pick_all(self) -> None:
        self._questions.take("y")

    async def _shell(self, text: str) -> None:
        self._own_command_count += 1
        try:
            await self.conversation.request("session/shell", command=text[1:].strip() or ":")
        except DaemonError:
            self._give_back(text)
            raise
        finally:
            self._own_command_count -= 1
        self.conversation.attachments.note_command(text[1:].strip())

    async def _submit(self, text: str, begun_at: float, queue: bool = False) -> None:
        self._modes.end()
        sent = await self.conversation.send(
            text, self._setup.place, queue=queue, typing_seconds=time.monotonic() - begun_at
        )
        name, argument = sent["command"], sent["argument"]
        if name != "model":
            self._setup.give_up()
        elif sent["outcome"] == "done":
            self._setup.place = {}
            await self._finish_setup()
        if sent["outcome"] != "command":
            return
        try:
            first_prompt = await self._carry_out(name, argument)
        except DaemonError as error:
            if argument and error.cause != GIVEN_UP:
                self._give_back(text)
            raise
        if first_prompt:
            await self._submit(first_prompt, begun_at)

    async def _carry_out(self, name: str, argument: str) -> str:
        """Carries out one of the chat's own commands, and returns the text that it leaves to be sent as a prompt."""
        if (command := self.commands.table[name]).needs_rest and self.conversation.is_running:
            raise DaemonError("Stop the run first, with Escape.")
        if argument and command.takes == "nothing":
            raise DaemonError(f"/{name} takes no text, so nothing was done.")
        if command.run and (argument or not command.options):
            await command.run(argument)
        elif not await self._completions.options(name):
            self._transcript.note(command.when_none)
        else:
            self._offer(name)
        return argument if command.takes == "prompt" else ""

    def _offer(self, command: str) -> None:
        """Opens the menu of the options of `command`, unless the user has already typed something else."""
        if not self._input.text:
            self._input.insert_text(f"/{command} ")

    def _type_in(self, text: str) -> None:
        self._input.insert_text(text)

    def _greet(self) -> None:
        if self._is_for_setup:
            self._setup.offer_providers()
        else:
            self._start(self._setup.greet())

    async def _finish_setup(self) -> None:
        was_first, self._setup.is_first = self._setup.is_first, False
        if self._is_for_setup:
            self.leave()
        elif was_first and (await self.conversation.request("status"))["trustQuestion"]:
            await self._setup.offer_trust()

    def _may_queue(self) -> bool:
        before = self._input.document.text_before_cursor
        name, space, _ = before.partition(" ")
        is_command = before.startswith("/") and (not space or name[1:].lower() in self.commands.table)
        is_completing = is_command or "@" in before[-200:].rpartition(" ")[2]
        return self.conversation.is_running and bool(before) and not (is_completing or self._questions.choices)

    def _show_last_output(self) -> None:
        if self._transcript.outputs:
            self._transcript.show_output(self._transcript.outputs[-1])

    def _edit(self) -> None:
        def give_back(editing: object) -> None:
            texts, self._returned_while_editing = self._returned_while_editing or [], None
            for text in texts:
                self._give_back(text)

        self._returned_while_editing = self._returned_while_editing or []
        self._input.open_in_editor().add_done_callback(give_back)

    def _ring_for_run(self) -> None:
        if self.conversation.is_running:
            self.screen.app.output.bell()

    def _escape(self) -> bool:
        """Closes the menu or the live output, stops the run or dismisses the question, and returns whether there was
        anything to stop.
        """
        if self._input.complete_state:
            self._input.cancel_completion()
        elif self._modes.offered:
            self._modes.end()
        elif self.commands.processes.is_following:
            self.commands.processes.stop_following()
        elif self.conversation.is_running and not (self._questions.wants_line or self._questions.wants_pick):
            self._start(self.conversation.stop())
        else:
            if self._questions.wants_line:
                self._input.reset()
            return self._questions.dismiss()
        return True

    def _interrupt(self) -> None:
        if self._escape():
            return
        attachments = self.conversation.attachments
        if outputs := attachments.commands:
            attachments.commands = []
            self._start(self.conversation.request("session/detach"))
        if attachments.take() or outputs or self._input.text:
            self._input.reset(append_to_history=True)
            self._note_draft()
        elif time.monotonic() < self._may_leave_until:
            self.leave()
        else:
            self._may_leave_until = time.monotonic() + _AGAIN_SECONDS

    def _is_shell(self) -> bool:
        """Returns whether Enter would run the input in a shell. Pasted output often has a "!" after a space."""
        return self._input.text.startswith("!") and not self._is_answer()

    def _is_answer(self) -> bool:
        return self._questions.is_answer(self._input.text.strip(), self._typing_since)

    def _is_in_the_way(self) -> bool:
        """Returns whether the input holds a draft while an open question needs its answer typed there."""
        is_draft = len(self._input.text) > 1 and not self._input.complete_state
        return is_draft and bool(self._questions.choices) and not self._is_answer()

    def _set_aside(self) -> None:
        if self._questions.choices and not self._questions.wants_line:
            self._aside = "\n".join(filter(None, (self._aside, self._input.text)))
            self._input.reset()

    def _give_back(self, text: str) -> None:
        """Puts `text` in front of what is in the input. It was written earlier, so it answers no question.

        While a command or a setting is being typed, which the text would spoil, the text is kept aside.
        """
        if self._returned_while_editing is not None:
            self._returned_while_editing.append(text)
            return
        if self._is_input_taken():
            self._aside = "\n".join(filter(None, (text, self._aside)))
            self._note_draft()
            return
        if text:
            self._typing_since = 0
        joined = "\n".join(filter(None, (text, self._input.text)))
        self._input.document = Document(joined, len(joined) - len(self._input.document.text_after_cursor))

    def _is_input_taken(self) -> bool:
        return self._setup.is_asking or self._input.text.startswith(("/", "!"))

    def _place_aside(self) -> None:
        """Moves a prompt that came back out of the way of the set-up's questions, and back in when there is room."""
        if self._setup.is_asking and self._input.text and not self._typing_since:
            text, self._input.text = self._input.text, ""
            self._give_back(text)
        elif self._aside and not (self._questions.choices or self._is_input_taken()):
            text, self._aside = self._aside, ""
            self._give_back(text)

    def _start(self, work: Coroutine[Any, Any, object]) -> None:
        async def reported() -> None:
            try:
                await work
            except DaemonError as error:
                self._transcript.note(str(error), "error")
            self._redraw()

        self.screen.app.create_background_task(reported())

    def _redraw(self) -> None:
        self._place_aside()
        if self.conversation.is_running:
            self._running_since = self._running_since or time.monotonic()
        elif self._running_since:
            if time.monotonic() - self._running_since > _LONG_RUN_SECONDS:
                self.screen.app.output.bell()
            self._running_since = None
        self.screen.title = self._footer.title()
        self.screen.app.invalidate()

    def _below(self) -> list[str]:
        if time.monotonic() < self._may_leave_until:
            return self._footer.below("Press Ctrl+C again to leave.")
        if mode := self._modes.offered:
            return self._footer.below(f"Enter switches to the mode {mode}. Escape keeps {self.conversation.mode}.")
        if self.commands.processes.is_following:
            return self._footer.below(
                "Showing the output as it comes. Escape ends that, and leaves the process running."
            )
        return self._footer.below(
            "Enter runs this in a shell, unconfined. The model sees it with your next prompt."
            if self._is_shell()
            else ""
        )


def _trimmed(text: str) -> str:
    """Returns `text` without the space around it, but for the indentation of a first line that others follow."""
    return text.rstrip().lstrip("\n") if "\n" in text.strip() else text.strip()
