import copy
import inspect
import pickle
from dataclasses import FrozenInstanceError, field, replace

import pytest

from harness.kernel import Text, UserMessage
from harness.kernel.frozen import frozen


@frozen
class Base:
    first: int
    named: str = field(default="n", kw_only=True)
    own: list = field(default_factory=list, init=False, compare=False)


@frozen
class Derived(Base):
    second: tuple = field(default_factory=tuple)

    def __post_init__(self):
        self.own.append(self.first)


def test_a_value_is_made_as_a_dataclass_is():
    assert list(inspect.signature(Derived).parameters) == ["first", "second", "named"]
    assert repr(Derived(1, (2,), named="x")) == "Derived(first=1, named='x', own=[1], second=(2,))"
    assert replace(Derived(1), first=2).own == [2] and Base(1).own == []
    assert {Derived(1), Derived(1, ()), Base(1)} == {Derived(1), Base(1)}
    with pytest.raises(TypeError, match=r"Base\.__init__.*'first'"):
        Base()


def test_a_value_cannot_be_changed_but_can_be_copied():
    value = UserMessage((Text("Hi"),))
    assert copy.copy(value) == copy.deepcopy(value) == pickle.loads(pickle.dumps(value)) == value
    with pytest.raises(FrozenInstanceError):
        value.kind = "steer"
    with pytest.raises(FrozenInstanceError):
        del value.kind
