"""This module defines the kernel's errors. The model reads a `ToolError`, and the user reads a `RunError`."""

from harness.kernel.messages import Usage


class ToolError(Exception):
    """A call failed. The model reads the message, so it should say what to do next.

    `advice` is added to the message for the model alone: a user who meets the same failure is shown only `problem`.
    `transient` marks a failure that may pass by itself.
    """

    def __init__(self, message: str, *, advice: str = "", transient: bool = False) -> None:
        super().__init__(f"{message} {advice}" if advice else message)
        self.problem, self.transient = message, transient


class RunError(Exception):
    """The run cannot go on. This error ends the run even if a tool or a hook raises it. The user reads the message."""

    def __init__(self, message: str, *, code: str) -> None:
        super().__init__(message)
        self.code = code


class ModelError(RunError):
    """The model call failed.

    `retry_after` is the wait, in seconds, that the server asked for. `status` is the HTTP status of a refusal, and
    `usage` is what the failed call cost.
    """

    def __init__(
        self,
        message: str,
        *,
        code: str = "model",
        transient: bool = False,
        retry_after: float | None = None,
        status: int | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message, code=code)
        self.transient = transient
        self.retry_after = retry_after
        self.status = status
        self.usage = usage


class ContextOverflowError(ModelError):
    """The request is larger than the model's context window. `window_tokens` is its size, if the server gave it."""

    def __init__(self, message: str, *, window_tokens: int | None = None) -> None:
        super().__init__(message, code="context_overflow")
        self.window_tokens = window_tokens
