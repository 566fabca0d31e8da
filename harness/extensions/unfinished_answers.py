"""This module keeps an empty or broken-off answer from ending a run as if the task were done."""

from harness.kernel import AssistantMessage, Event, Extension, NoticeEvent, Reasoning, Run, RunError, Text, UserMessage

_MAX_REMINDERS = 2
_CALL_MARKS = "<tool_call", "<function=", "<invoke", '"arguments"'
_EMPTY = "[Your answer was empty. Go on with the task, or if it is done, say what you did.]"
_CALL_IN_REASONING = "[You wrote a tool call inside your reasoning, where it does not run. Make the call now.]"


class UnfinishedAnswers(Extension):
    """This extension fails a run whose last answer was cut short or refused, with the code of the notice that said so.

    After a turn with neither words nor calls it reminds the model, and fails the run if that happens three times.
    """

    def on_event(self, event: Event, run: Run) -> None:
        if isinstance(event, NoticeEvent) and event.code in ("cut_short", "refused"):
            run.state[self, run.turn] = event.code

    async def after_turn(self, run: Run) -> None:
        answer, early_end = run.transcript.messages[-1], run.state.pop((self, run.turn), None)
        reminders = run.state.pop(self, 0)
        assert isinstance(reminders, int)
        if not isinstance(answer, AssistantMessage):
            return
        if early_end:
            raise RunError("The run ended without a whole answer.", code=str(early_end))
        if answer.text.strip():
            return
        if reminders == _MAX_REMINDERS:
            raise RunError(f"The model gave an empty answer {reminders + 1} times in a row.", code="empty_answer")
        run.state[self] = reminders + 1
        thought = "".join(part.text for part in answer.parts if isinstance(part, Reasoning))
        reminder = _CALL_IN_REASONING if any(mark in thought for mark in _CALL_MARKS) else _EMPTY
        run.append(UserMessage((Text(reminder),), "notice"))
