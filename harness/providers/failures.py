"""Names what a model server refused, and the setting to check. No I/O."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from harness.kernel import ContextOverflowError, ModelError
from harness.providers.catalogue import at

_OVERFLOW = (
    r"(?i)maximum context length|exceeds? the (available )?context (size|window)|prompt (is )?too long"
    r"|context_length_exceeded|exceed_context_size_error|exceed context limit|request_too_large"
)
_WINDOW = r'(?:"n_ctx": ?|maximum context length is |tokens > )(\d{3,9})'
_NO_CREDIT = r"insufficient_quota|billing_error|credit balance is too low|usage_limit_reached|usage_not_included"
_NO_SUCH_MODEL = r"model_not_found|not a valid model|model is not supported|[Ii]nvalid model"
_NO_TOOLS = r"does not support tools|support tool use"
_STALE_REASONING = r"(?i)invalid\W+signature|thinking\W+blocks.*cannot be modified|invalid_encrypted_content"
# An error inside a stream has a name instead of a status.
_STATUSES = {
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "invalid_image": 400,
}


def failure(server: str, status: int | None, body: str, headers: Mapping[str, str], key_name: str) -> ModelError:
    """`status` is None for an error inside a successful reply."""
    said, inner_status = _explanation(body)
    message = f"{server} answered {status or 'with an error'}: {' '.join(said[:600].split()) or 'no reason given'}"
    if status == 503 and "loading" in said.lower():
        return ModelError(message, code="loading")
    if status == 400 and re.search(_STALE_REASONING, body[:10_000]):
        return ModelError(message, code="stale_reasoning")
    status = status or inner_status or 500
    if status != 429 and re.search(_OVERFLOW, body):
        window = re.search(_WINDOW, body)
        return ContextOverflowError(message, window_tokens=int(window[1]) if window else None)
    if status == 402 or re.search(_NO_CREDIT, body):
        return ModelError(f"{message} (check the credit of the account behind {key_name})", code="credit")
    if re.search(_NO_TOOLS, body):
        return ModelError(f"{message} (set model to one that can call tools)", code="unsupported")
    if status == 404 or re.search(_NO_SUCH_MODEL, body):
        return ModelError(f"{message} (check model and base_url)", code="not_found")
    if status in (401, 403):
        return ModelError(f"{message} (check {key_name})", code="auth")
    if status in (408, 409, 429) or status >= 500:
        code = "rate_limit" if status == 429 else "server"
        return ModelError(message, code=code, transient=True, retry_after=_retry_after(headers))
    if status < 400 or status == 405:
        return ModelError(f"{message} (check base_url)", code="not_found")
    return ModelError(message, code="bad_request")


def _explanation(body: str) -> tuple[str, int | None]:
    """The server's own words, and the HTTP status that it put beside them."""
    said: Any = body
    status = None
    with suppress(ValueError, RecursionError):
        said = json.loads(body)
    if isinstance(said, list) and said:
        said = said[0]
    if isinstance(said, dict):
        said = at(said, "response", "error") or said.get("error") or said
    if isinstance(said, dict):
        code = said.get("code")
        named = _STATUSES.get(str(code)) or _STATUSES.get(str(said.get("type")))
        status = code if isinstance(code, int) and 400 <= code < 600 else named
        said = said.get("message") or said.get("detail") or (body if said else "")
    return str(said), status


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
