"""This module defines the interface that a text-completion engine implements."""

from collections.abc import AsyncGenerator
from typing import Protocol, runtime_checkable

from harness.kernel import Usage
from harness.kernel.frozen import frozen
from harness.providers.bare.template import ChatTemplate
from harness.providers.tuning import Tuning


@frozen
class Finish:
    usage: Usage | None = None
    is_cut: bool = False
    """This is true if the output limit ended the completion."""


class Backend(Protocol):
    """A backend completes text. It reports a failure by raising `ModelError`.

    A backend may also implement any of `HasTemplate`, `BackendWithWindow`, `ListsModels` and `Closes`.
    """

    def generate(self, prompt: str, tuning: Tuning) -> AsyncGenerator[str | Finish, None]:
        """Yields the completion in pieces of any size, optionally followed by a `Finish`. Generation stops when the
        generator is closed.

        The prompt lacks the start token that tokenizers add. The backend may ignore stop strings, because the caller
        applies them too.
        """

    async def tokenize_count(self, text: str) -> int: ...

    async def is_ready(self) -> bool:
        """Returns False while the engine is still loading its model."""


@runtime_checkable
class HasTemplate(Protocol):
    async def chat_template(self) -> ChatTemplate | None: ...


@runtime_checkable
class BackendWithWindow(Protocol):
    async def window_tokens(self) -> int | None: ...
