"""This module stores, for each project, which MCP servers the user has turned off and the values of their inputs."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, field, replace
from typing import Any

from harness.kernel import RunError
from harness.kernel.frozen import frozen
from orca_daemon.common.launch import Folders
from orca_daemon.config.state_file import StoredFile


@frozen
class Chosen:
    off: list[str] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)


class Choices:
    """This class reads and changes the user's choices for one project's MCP servers.

    `turn` and `give` block, and raise `RunError`.
    """

    def __init__(self, root: str, folders: Folders) -> None:
        self._root = root
        path = folders.state / "mcp" / "choices.json"
        self._file = StoredFile(
            path, "projects", _decode, lambda all: {root: asdict(each) for root, each in all.items()}
        )

    def read(self, warn: Callable[[str], object]) -> Chosen:
        try:
            return self._file.read().get(self._root, Chosen())
        except RunError as error:
            warn(str(error))
            return Chosen()

    def turn(self, name: str, *, is_on: bool) -> None:
        self._change(lambda old: replace(old, off=sorted({*old.off} - {name} if is_on else {*old.off, name})))

    def give(self, inputs: Mapping[str, str]) -> None:
        self._change(lambda old: replace(old, inputs={**old.inputs, **inputs}))

    def _change(self, change: Callable[[Chosen], Chosen]) -> None:
        self._file.update(lambda known: {**known, self._root: change(known.get(self._root, Chosen()))})


def _decode(stored: Any) -> dict[str, Chosen]:
    return {root: Chosen(list(each["off"]), dict(each["inputs"])) for root, each in (stored or {}).items()}
