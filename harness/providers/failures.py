"""This module turns a model server's error reply into a `ModelError` that says what was refused and which setting to
check. It does no I/O.
"""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from harness.kernel import ContextOverflowError, ModelError
from harness.providers import wordings
from harness.providers.catalogue import at

_MAX_SEARCHED = 20_000
_NAMED_WAIT = r"""(?i)(?:(?:try again|retry) (?:in|after)|retryDelay\W+)\s*((?:\d[\d.]* ?[a-z]+ ?){1,3})"""
_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hou": 3600}


class OverAllowanceError(ContextOverflowError):
    """One request alone is larger than the account's rate limit, so waiting cannot help. The limit then acts as the
    model's window, unless it is for output alone.
    """

    def __init__(self, message: str, allowed_tokens: int, requested_tokens: int, *, is_for_output: bool) -> None:
        super().__init__(message, window_tokens=None if is_for_output else allowed_tokens)
        self.allowed_tokens = allowed_tokens
        self.requested_tokens = requested_tokens
        self.is_for_output = is_for_output


class _Explanation(NamedTuple):
    words: str
    code: str = ""
    """This holds the error's `code` and `type`, as the server sent them, in one string."""
    status: int | None = None


def failure(server: str, status: int | None, body: str, headers: Mapping[str, str], key_name: str) -> ModelError:
    """Returns the `ModelError` for a server's error reply. `status` is None for an error that arrived inside a
    successful reply.
    """
    said = _explanation(body)
    message = (
        f"{server} answered {status or 'with an error'}: {' '.join(said.words[:600].split()) or 'no reason given'}"
    )
    if status == 503 and "loading" in said.words.lower():
        return ModelError(message, code="loading")
    status, body = status or said.status or 500, body[:_MAX_SEARCHED]
    if status == 400 and re.search(wordings.STALE_REASONING, body):
        return ModelError(message, code="stale_reasoning", status=status)
    if re.search(wordings.BAD_CALL, said.code):
        return ModelError(message, code="protocol", transient=True)
    if re.search(wordings.POLICY_CODES, said.code):
        return ModelError(f"{message} (refused by the provider's policy)", code="policy", status=status)
    if (allowance := re.search(wordings.ALLOWANCE, body)) and int(allowance[3]) > (allowed := int(allowance[2])):
        if not allowed:
            return ModelError(f"{message} (check the plan of the account behind {key_name})", code="credit")
        return OverAllowanceError(message, allowed, int(allowance[3]), is_for_output=bool(allowance[1]))
    if status != 429 and re.search(wordings.OVERFLOW, body):
        window = re.search(wordings.WINDOW_IN_OVERFLOW, body)
        return ContextOverflowError(message, window_tokens=int(window[1]) if window else None)
    if status == 413 or re.search(wordings.TOO_LARGE, body):
        return ModelError(message, code="too_large", status=413)
    if status == 402 or re.search(wordings.NO_CREDIT, body):
        return ModelError(f"{message} (check the credit of the account behind {key_name})", code="credit")
    if re.search(wordings.NO_TOOLS, body):
        return ModelError(f"{message} (set model to one that can call tools)", code="unsupported")
    if re.search(wordings.NO_SUCH_MODEL, body):
        return ModelError(f"{message} (check model and base_url)", code="not_found")
    if status in (404, 405) or status < 400:
        return ModelError(f"{message} ({_address_advice(server, status)})", code="not_found", status=status)
    if status in (401, 403):
        return ModelError(f"{message} (check {key_name})", code="auth", status=status)
    if status in (408, 409, 429) or status >= 500:
        code = "rate_limit" if status == 429 else "server"
        return ModelError(message, code=code, transient=True, retry_after=_wait(headers, body), status=status)
    return ModelError(message, code="bad_request", status=status)


def _address_advice(server: str, status: int) -> str:
    advice = "check model and base_url" if status == 404 else "check base_url"
    return advice if re.search(r"/v\d", urlsplit(server).path) else f"{advice}: most end in /v1, as in {server}/v1"


def _explanation(body: str) -> _Explanation:
    said: Any = body
    with suppress(ValueError, RecursionError):
        said = json.loads(body)
    if isinstance(said, list) and said:
        said = said[0]
    if isinstance(said, dict):
        said = at(said, "response", "error") or said.get("error") or said
    if not isinstance(said, dict):
        return _Explanation("" if said is None else str(said))
    code, names = said.get("code"), f"{said.get('code')} {said.get('type')}"[:200]
    named = next((status for pattern, status in wordings.STATUS_OF_CODE.items() if re.search(pattern, names)), None)
    words = str(said.get("message") or said.get("detail") or (body if said else ""))
    if isinstance(field := said.get("param"), str) and field not in words:
        words = f"{field[:100]}: {words}"
    if isinstance(relayed := at(said, "metadata", "raw"), str):  # a router passes on what the service behind it said
        words = f"{words}: {_explanation(relayed[:_MAX_SEARCHED]).words}"
    return _Explanation(words, names, code if isinstance(code, int) and 400 <= code < 600 else named)


def _wait(headers: Mapping[str, str], body: str) -> float | None:
    """Returns the seconds that the server asks us to wait, or None if it does not say. The wait may be in a header, or
    in words such as "try again in 1m2.5s".
    """
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    with suppress(ValueError):
        if named := re.search(_NAMED_WAIT, body):
            spans = re.findall(r"([\d.]+) ?([a-z]+)", named[1].lower())
            return sum(float(count) * _SECONDS.get(unit[:3], 0) for count, unit in spans) or None
    return None
