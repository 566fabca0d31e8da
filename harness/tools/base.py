"""This module holds the base classes of the built-in tools, which check arguments and make a compact schema of them."""

import difflib
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar, Union, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from harness.kernel import (
    Call,
    Concurrency,
    Json,
    Keyed,
    Parallel,
    Tool,
    ToolContext,
    ToolError,
    ToolKind,
    ToolResult,
    ToolSpec,
)
from harness.kernel.frozen import frozen
from harness.tools import habits
from harness.workspace import Workspace
from harness.workspace.files import paths

_BETWEEN_WRITES = Parallel(after_keyed=True, before_keyed=True)
_PLAIN_TYPES: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}


class Arguments(BaseModel):
    """This is the base class of the models that validate a tool's arguments.

    An unknown argument is refused, since ignoring it would do something other than what the model meant.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value is not None}


def _names_a_file(path: str) -> str:
    if path.endswith(("/", os.sep)):
        raise ValueError("that names a folder, so add the file's name")
    return path


FilePath = Annotated[str, AfterValidator(_names_a_file)]
"""This is the path of a file to change. It must not end in a slash.

Resolving would drop a final slash, and `docs/` would become a file named `docs`.
"""

A = TypeVar("A", bound=Arguments)


class TypedTool(Generic[A]):
    """A typed tool validates its arguments with a pydantic model, and makes its schema from that model.

    A class variable that is named like a field of `ToolSpec` fills that field. The class is a `Tool` without inheriting
    from it, because `isinstance` is many times slower for a subclass of a protocol.
    """

    name: ClassVar[str]
    description: ClassVar[str]
    arguments: type[A]
    verb: ClassVar[str] = ""
    kind: ClassVar[ToolKind] = "other"
    read_only: ClassVar[bool] = False
    deferred: ClassVar[bool] = False
    runs_code: ClassVar[bool] = False
    """This is true if the tool starts programs, which see files as they are on disk and can change any of them."""
    other_names: ClassVar[Mapping[str, str]] = {}
    """This maps each argument to the other names that models use for it, separated by spaces.

    An argument whose name is listed under the key "" is dropped.
    """
    unlisted: ClassVar[tuple[str, ...]] = ()
    """These arguments are accepted, but are left out of the schema."""

    def __init__(self) -> None:
        whole = _schema(self.arguments)
        schema = {**whole, "properties": {k: v for k, v in whole["properties"].items() if k not in self.unlisted}}
        self._spellings = habits.spellings(self.other_names, self.arguments.model_fields)
        self.spec = ToolSpec(
            self.name, self.description, schema, self.deferred, self.read_only, self.read_only, self.verb, self.kind
        )

    def parse(self, arguments: Json) -> A:
        try:
            return self.arguments.model_validate(arguments)
        except ValidationError as error:
            problems = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
            fields = {name: field for name, field in self.arguments.model_fields.items() if name not in self.unlisted}
            signature = ", ".join(name if field.is_required() else f"{name}?" for name, field in fields.items())
            unknown = [name for name in arguments if name not in self.arguments.model_fields][:5]
            close = [(name, found[0]) for name in unknown if (found := difflib.get_close_matches(name[:50], fields, 1))]
            guesses = "".join(f" For {name}, write {meant}." for name, meant in close)
            raise ToolError(f"Bad arguments. {problems}.{guesses} Call it as {self.name}({signature}).") from None

    def resolve(self, call: Call) -> Call:
        """Corrects the names and types of arguments whose meaning is plain.

        Hooks and the policy then see the call that will really run.
        """
        schema = _schema(self.arguments)
        arguments = habits.with_types(habits.renamed(call.arguments, self._spellings), schema)
        meant = self.meant(arguments)
        return call if meant == call.arguments else replace(call, arguments=meant)

    def meant(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Returns the arguments, with the variants that models send to this particular tool turned into its own form.

        The arguments have not been validated yet.
        """
        return arguments

    def classify(self, arguments: Json) -> Concurrency:
        return Parallel()

    def only_reads(self, arguments: Json) -> bool:
        return self.read_only

    async def run(self, arguments: Json, context: ToolContext) -> ToolResult:
        return await self.execute(self.parse(arguments), context)

    async def execute(self, arguments: A, context: ToolContext) -> ToolResult:
        raise NotImplementedError


class WorkspaceTool(TypedTool[A]):
    """A workspace tool is a tool that works in a `Workspace`.

    By default, a call sees the writes that come before it in its batch, and none of the writes that come after it.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.files = workspace.files

    def classify(self, arguments: Json) -> Concurrency:
        return _BETWEEN_WRITES

    def path_read(self, arguments: A) -> str:
        """Returns the file or folder that the call reads, as the model spelled it, or "" if the call names none."""
        return ""


@frozen
class ProposedChange:
    """A proposed change holds a file's text as it is now, and as it would be after a call."""

    path: str
    old: str
    new: str


class WritingTool(WorkspaceTool[A]):
    def targets(self, arguments: A) -> list[str]:
        """Returns the resolved paths that the call changes."""
        raise NotImplementedError

    def sources(self, arguments: A) -> list[str]:
        """Returns the paths among `targets` whose content the call moves to another path."""
        return []

    async def preview(self, arguments: A, context: ToolContext) -> list[ProposedChange]:
        """Returns the changes that the call would make now, and changes nothing.

        Raises the `ToolError` that the call would fail with.
        """
        raise NotImplementedError

    def classify(self, arguments: Json) -> Concurrency:
        targets = self.targets(self.parse(arguments))
        if isinstance(path := arguments.get("path"), str):  # it may be a link that an earlier call deletes or moves
            targets = [*targets, self.workspace.resolve(path, follow=False)]
        return Keyed(tuple(paths.keys(*targets)))


def only_reads(tool: Tool, arguments: Json) -> bool:
    """Returns whether an agent that must change nothing may call `tool` with these arguments."""
    return tool.only_reads(arguments) if isinstance(tool, TypedTool) else tool.spec.read_only


@cache
def _schema(arguments: type[Arguments]) -> Json:
    """Returns a JSON Schema for the arguments, with only their names, types and descriptions.

    Every byte of a schema is sent on every turn, so bounds are left out, and are checked when a call arrives.
    """
    properties = {
        name: _type_schema(field.annotation) | ({"description": field.description} if field.description else {})
        for name, field in arguments.model_fields.items()
    }
    required = [name for name, field in arguments.model_fields.items() if field.is_required()]
    return {"type": "object", "properties": properties, "required": required}


def _type_schema(annotation: object) -> dict[str, object]:
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin is Literal:
        return {"type": "string", "enum": list(parts)}
    if origin in (Annotated, Union, UnionType):  # null counts as absent, so the first other type says it all
        return _type_schema(next(part for part in parts if part is not NoneType))
    if origin in (list, tuple, set):
        return {"type": "array", "items": _type_schema(parts[0]) if parts else {}}
    if isinstance(annotation, type) and issubclass(annotation, Arguments):
        return dict(_schema(annotation))
    if origin in _PLAIN_TYPES:
        return {"type": _PLAIN_TYPES[origin]}
    return {"type": "object", "additionalProperties": True}  # or a server that enforces the schema writes only {}
