"""These protocols describe the optional methods through which a model reports its limits and counts tokens. Each method
returns None if the model does not know the answer.
"""

from typing import Protocol, runtime_checkable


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
