"""This module declares frozen, slotted dataclasses at a fraction of the usual cost."""

from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, NoReturn, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(kind: type[T]) -> type[T]:
    """Does what `@dataclass(frozen=True, slots=True)` does. A subclass with more fields needs this decorator too.

    That decorator compiles source text for each method of each class, which is a third of the time that the product
    needs to start. Here only `__init__` is compiled, when it is first needed.
    """
    kind.__doc__ = kind.__doc__ or kind.__name__  # or `dataclass` would make one from the signature
    made: Any = dataclass(slots=True, init=False, eq=False, repr=False)(kind)
    compared = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))

    def equals(self: object, other: object) -> Any:
        return compared(self) == compared(other) if type(other) is type(self) else NotImplemented

    made.__eq__, made.__hash__, made.__repr__ = equals, lambda self: hash(compared(self)), _described
    made.__init__, made.__setattr__, made.__delattr__, made.__setstate__ = _LateInit(made), _refuse, _refuse, _restore
    result: type[T] = made
    return result


class _LateInit:
    """This stands in for a class's `__init__`, and puts the real one in its place when that is first looked up."""

    def __init__(self, kind: Any) -> None:
        self._kind = kind

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        init = self._kind.__init__ = _compiled_init(self._kind)
        return init.__get__(instance, owner)


def _compiled_init(kind: type) -> Callable[..., None]:
    scope: dict[str, Any] = {"_MISSING": MISSING}
    positional, named, body = ["self"], list[str](), ["pass"]
    for each in fields(kind):
        name, has_factory = each.name, each.default_factory is not MISSING
        scope |= {f"_set_{name}": getattr(kind, name).__set__, f"_default_{name}": each.default}
        scope[f"_make_{name}"] = each.default_factory
        if each.init:
            is_required = each.default is MISSING and not has_factory
            (named if each.kw_only else positional).append(name if is_required else f"{name}=_default_{name}")
            value = f"_make_{name}() if {name} is _MISSING else {name}" if has_factory else name
        else:
            value = f"_make_{name}()" if has_factory else f"_default_{name}"
        body.append(f"_set_{name}(self, {value})")
    if hasattr(kind, "__post_init__"):
        body.append("self.__post_init__()")
    exec(f"def __init__({', '.join([*positional, '*', *named] if named else positional)}): {'; '.join(body)}", scope)
    init: Callable[..., None] = scope["__init__"]
    init.__qualname__ = f"{kind.__qualname__}.__init__"
    return init


def _refuse(self: object, name: str, value: object = None) -> NoReturn:
    raise FrozenInstanceError(f"cannot change the field {name!r}")


def _restore(self: object, state: tuple[None, dict[str, object]]) -> None:
    """Fills a copy or an unpickled value with the state of its slots."""
    for name, value in state[1].items():
        object.__setattr__(self, name, value)


def _described(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
