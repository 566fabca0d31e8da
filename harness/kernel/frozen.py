"""This module declares frozen, slotted dataclasses at half the usual cost."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(kind: type[T]) -> type[T]:
    """Does what `@dataclass(frozen=True, slots=True)` does.

    That decorator compiles source text for each method of each class, which is a quarter of the time that the product
    needs to start. Here, comparing, hashing and printing are ordinary functions.
    """
    made: Any = dataclass(frozen=True, slots=True, eq=False, repr=False)(kind)
    compared = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))

    def equals(self: object, other: object) -> Any:
        return compared(self) == compared(other) if type(other) is type(self) else NotImplemented

    made.__eq__, made.__hash__, made.__repr__ = equals, lambda self: hash(compared(self)), _described
    result: type[T] = made
    return result


def _described(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
