"""This module holds the final answer of a run to a JSON Schema."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, exceptions, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from harness.kernel import AssistantMessage, Extension, NoticeEvent, Run, RunError, Text, UserMessage
from orca_daemon.common.errors import UsageError

MAX_FURTHER_TRIES = 3
MAX_BYTES = 200_000

_FENCED = re.compile(r"(?ims)^```(?:json)?[ \t]*\r?\n(.*?)^```")


class AnswerSchema(Extension):
    """This extension has the model answer again, a few times, while its answer is not JSON that fits `schema`."""

    def __init__(self, schema: Any) -> None:
        """Raises `SchemaError`."""
        kind = validators.validator_for(schema, Draft202012Validator)
        kind.check_schema(schema)
        self.text = json.dumps(schema, ensure_ascii=False)
        self._validator = kind(schema, registry=Registry())  # which fetches nothing
        self._tries = 0

    @staticmethod
    def of_file(path: Path) -> "AnswerSchema":
        """Raises `UsageError`."""
        try:
            with path.open("rb") as file:
                if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                    raise ValueError(f"it is over {MAX_BYTES:,} bytes")
            if not isinstance(schema := _parsed(data), dict):
                raise ValueError("it must hold a JSON object")
            return AnswerSchema(schema)
        except exceptions.SchemaError as error:
            raise UsageError(f"--output-schema: {path} is no JSON Schema: {error.message[:300]}") from None
        except (OSError, ValueError, RecursionError, AttributeError, TypeError) as error:
            raise UsageError(f"--output-schema: cannot read {path}: {error}") from None

    async def after_model(self, message: AssistantMessage, run: Run) -> AssistantMessage:
        """Takes an answer that fits out of the code fence that a model may have put it in."""
        blocks = [] if run.parent or message.calls or not self._fault(message.text) else _FENCED.findall(message.text)
        if len(blocks) != 1 or self._fault(blocks[0]):
            return message
        return replace(
            message, parts=(*(each for each in message.parts if not isinstance(each, Text)), Text(blocks[0].strip()))
        )

    async def after_turn(self, run: Run) -> None:
        last = run.transcript.messages[-1]
        if run.parent or not isinstance(last, AssistantMessage) or not (fault := self._fault(last.text)):
            return
        if self._tries == MAX_FURTHER_TRIES:
            raise RunError(f"The answer does not fit the schema after {self._tries + 1} tries: {fault}", code="schema")
        self._tries += 1
        run.emit(NoticeEvent("warning", f"The answer does not fit the schema, so the model tries again: {fault}"))
        run.append(
            UserMessage((Text(f"[That answer does not fit: {fault}\nAnswer again, with only the JSON.]"),), "notice")
        )

    def _fault(self, answer: str) -> str:
        try:
            found = exceptions.best_match(self._validator.iter_errors(json.loads(answer, parse_constant=_refuse)))
        except (ValueError, RecursionError) as error:
            return f"it is not JSON ({error})."
        except Unresolvable as error:
            raise RunError(f"The schema refers to something outside its file: {error}", code="config") from None
        return f"at {found.json_path}, {found.message[:500]}." if found else ""


def _parsed(data: bytes) -> object:
    try:
        return json.loads(data)
    except json.JSONDecodeError:  # the slow parser takes comments and trailing commas
        import json5

        return json5.loads(data.decode("utf-8-sig"))


def _refuse(constant: str) -> None:
    raise ValueError(f"it has {constant}")
