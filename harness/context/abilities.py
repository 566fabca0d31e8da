"""These protocols describe the optional methods through which a model reports its limits and prices and counts tokens,
and through which a tool shows files again. Each method returns None if it has no answer.
"""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from harness.kernel import Message, Run, UserMessage
from harness.pricing import Pricing


@runtime_checkable
class HasWindow(Protocol):
    async def window_tokens(self) -> int | None: ...


@runtime_checkable
class HasCutoff(Protocol):
    async def cutoff_tokens(self) -> int | None:
        """Returns the request size past which the server silently drops messages."""


@runtime_checkable
class CountsTokens(Protocol):
    async def count_tokens(self, text: str) -> int | None: ...


@runtime_checkable
class HasPricing(Protocol):
    async def pricing(self) -> Pricing | None: ...


@runtime_checkable
class ShowsFiles(Protocol):
    async def working_files(self, run: Run, sent: Sequence[Message], usual: int, most: int) -> UserMessage | None:
        """Returns a notice with the current text of the files that `run` is working on, where `sent` lacks it.

        The notice has about `usual` bytes, or up to `most` if the model has only just read that much.
        """
