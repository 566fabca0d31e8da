"""This module defines how a method is declared, and converts a method's params and result from and to JSON values."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import ValidationError

from harness.kernel import RunError
from harness.kernel.frozen import frozen
from orca_client.rpc import INVALID_PARAMS, REQUEST_FAILED, RpcError
from orca_daemon.common.errors import UsageError
from orca_daemon.host.host import Host
from orca_daemon.protocol.base import Wire

W = TypeVar("W", bound=Wire)


@frozen
class Method:
    params: type[Wire]
    handler: Callable[[Host, Any], Awaitable[object]]


def parse(model: type[W], params: object) -> W:
    """Validates `params` and returns them as an instance of `model`. Raises `UsageError` if they are not valid."""
    try:
        # A client in Lua cannot tell an empty object from an empty array.
        return model.model_validate({} if params is None or params == [] else params)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc'])) or 'params'}: {each['msg']}" for each in error.errors()[:5])
        raise UsageError("; ".join(problems)) from None


async def answer(model: type[W], handler: Callable[[W], Awaitable[object]], params: object) -> object:
    """Checks a request's `params` against `model`, calls `handler` with them, and returns its result.

    Raises `RpcError` in place of a `UsageError` or a `RunError`.
    """
    try:
        return await handler(parse(model, params))
    except UsageError as error:
        raise RpcError(INVALID_PARAMS, str(error)) from None
    except RunError as error:
        raise RpcError(REQUEST_FAILED, str(error), {"code": error.code}) from None


def as_plain(result: object) -> object:
    """Returns a handler's result as a plain JSON value."""
    return result.model_dump(by_alias=True) if isinstance(result, Wire) else result
