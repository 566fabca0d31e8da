"""This module parses a server's list of models. It does no I/O."""

from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

from harness.kernel import Model
from harness.kernel.frozen import frozen
from harness.providers.tuning import Effort

_WINDOW_FIELDS = "context_length", "max_model_len", "context_window", "max_context_length", "max_input_tokens"


@frozen
class ModelInfo:
    """This describes one model that a server offers. Prices are in US dollars for a million tokens."""

    id: str
    name: str | None = None
    window_tokens: int | None = None
    output_tokens: int | None = None
    input_price: float | None = None
    output_price: float | None = None


def read_models(page: Any) -> list[ModelInfo]:
    """Returns the models in `page`, newest first, without malformed entries and models that cannot call tools."""
    usable = list(filter(_is_usable, _entries(page)))
    usable.sort(key=lambda entry: made if isinstance(made := entry.get("created"), int) else 0, reverse=True)
    return list(map(_model, usable))


def entry_of(model: str, page: Any) -> Any:
    """Returns all that `page` says about `model`, or None if it is not listed."""
    return next((entry for entry in _entries(page) if at(entry, "id") == model), None)


def at(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def token_count(value: object) -> int | None:
    return value if isinstance(value, int) and value >= 256 else None


def _entries(page: Any) -> list[Any]:
    listed = page if isinstance(page, list) else at(page, "data")
    return listed if isinstance(listed, list) else []


def _is_usable(entry: Any) -> bool:
    supported = at(entry, "supported_parameters")
    return isinstance(at(entry, "id"), str) and (not isinstance(supported, list) or "tools" in supported)


def _model(entry: dict[str, Any]) -> ModelInfo:
    name = entry.get("display_name") or entry.get("name")
    return ModelInfo(
        entry["id"],
        name if isinstance(name, str) else None,
        next(filter(None, (token_count(entry.get(field)) for field in _WINDOW_FIELDS)), None),
        token_count(entry.get("max_tokens")),
        _price(at(entry, "pricing", "prompt")),
        _price(at(entry, "pricing", "completion")),
    )


def _price(for_one_token: Any) -> float | None:
    """Returns the price of a million tokens, or None if the given price is not valid, as when a router reports -1."""
    with suppress(TypeError, ValueError):
        if 0 <= (price := float(for_one_token)) < 1:
            return round(price * 1e6, 6)
    return None


@runtime_checkable
class ListsModels(Protocol):
    """A model or a backend implements this protocol if it can list the models that its server offers."""

    async def list_models(self) -> list[ModelInfo]: ...


@runtime_checkable
class TakesEffort(Protocol):
    """A model implements this protocol if it can run at another effort without a new connection or engine."""

    def with_effort(self, effort: Effort | None) -> Model: ...


@runtime_checkable
class Closes(Protocol):
    """A model or a backend implements this protocol if it holds a connection or a process that must be closed."""

    async def aclose(self) -> None: ...
