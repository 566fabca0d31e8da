"""This module works out from the config which MCP servers there are, and how each is reached."""

import fnmatch
import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from harness.environment import Environment
from harness.kernel.frozen import frozen
from harness.workspace.files import paths
from orca_daemon.common.launch import Launch

_VARIABLE = re.compile(r"\$\{(?:env:)?([^{}]*?)(?::-([^{}]*))?\}")
_SCRIPT = re.compile(r"[^\0]+\.(?:py|[cm]?[jt]s|sh|rb|pl|php|jar)")
_LAUNCHER = re.compile(r"(?:npx|npm|pnpm|yarn|bunx?|make|python[\d.]* -[mc]|(?:uv|poetry|cargo|go|dotnet) run) ")
_HOME = re.compile(r"^(--?[\w-]+=)?~(?=[/\\]|\Z)")
_MAX_SECONDS = 3600
_MAX_ENV_FILE_BYTES = 1_000_000


class OAuth(BaseModel):
    """These are the OAuth settings for an authorization server that does not register clients by itself.

    As in `McpEntry`, keys are in lower case, without underscores.
    """

    model_config = ConfigDict(frozen=True, defer_build=True, alias_generator=lambda name: name.replace("_", ""))

    issuer: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    private_key_file: str | None = None
    client_metadata_url: str | None = None
    redirect_uri: str | None = None
    callback_port: int | None = None
    scopes: Annotated[tuple[str, ...] | None, BeforeValidator(lambda v: v.split() if isinstance(v, str) else v)] = None
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"


class McpEntry(BaseModel):
    """An entry is the config of one MCP server.

    Its keys are in lower case, without underscores. Keys that only other tools know are ignored.
    """

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    type: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str | None] = {}
    """These variables are added to the server's environment. A value of None removes the variable."""
    cwd: str = ""
    url: str = Field(default="", validation_alias=AliasChoices("url", "serverurl", "httpurl"))
    headers: dict[str, str] = {}
    oauth: OAuth | None = None
    timeout: float = Field(default=120, gt=0)
    trust_read_only_hints: bool = Field(default=False, validation_alias="trustreadonlyhints")
    disabled_tools: tuple[str, ...] = Field(default=(), validation_alias=AliasChoices("disabledtools", "excludetools"))
    enabled_tools: tuple[str, ...] | None = Field(
        default=None, validation_alias=AliasChoices("enabledtools", "includetools")
    )

    def offers(self, tool: str) -> bool:
        def is_in(patterns: tuple[str, ...]) -> bool:
            return any(fnmatch.fnmatchcase(tool.lower(), each.lower()) for each in patterns)

        return not is_in(self.disabled_tools) and (self.enabled_tools is None or is_in(self.enabled_tools))


@frozen
class McpDefinition:
    name: str
    entry: McpEntry
    launch: Launch = field(repr=False, compare=False)
    problem: str = ""
    """This is the reason why the server cannot start. It is empty if the entry is usable."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    inputs: tuple[str, ...] = ()
    """These are the ids of the `${input:ID}` placeholders in the server's entry."""

    @property
    def key(self) -> str:
        return hashlib.sha256(ascii((self.name, self.entry.model_dump(), self.problem)).encode()).hexdigest()[:32]

    @property
    def call_seconds(self) -> float:
        return min(self.entry.timeout, _MAX_SECONDS)

    def may_run_project(self, root: str) -> bool:
        """Returns whether starting the server may run code from the project in `root`.

        That is so if its program or one of its scripts lies in `root`, or if its launcher would look for code there
        first.
        """
        if not self.entry.command:
            return False
        name, scripts = (
            os.path.basename(self.entry.command),
            [each for each in self.entry.args if _SCRIPT.fullmatch(each)],
        )
        program = self.entry.command if name != self.entry.command else self.launch.environment.which(name) or os.sep
        places = [
            os.path.normpath(os.path.join(self.entry.cwd, self.launch.environment.expand_home(each)))
            for each in (program, *scripts)
        ]
        if _LAUNCHER.match(" ".join([name, *self.entry.args, ""])):
            places.append(os.path.normpath(self.entry.cwd))
        return any(paths.is_within(root, each) for each in places)


def definitions(
    written: Mapping[str, Any],
    expanded: Mapping[str, Any],
    root: str,
    launch: Launch,
    inputs: Mapping[str, str] | None = None,
) -> list[McpDefinition]:
    """Returns a definition for each enabled server. The definition of a server with a bad entry has a `problem`.

    Variables and `inputs` are expanded only in `written`, which wins over `expanded` for the same name.
    """
    found = {}
    for name, value in {**expanded, **written}.items():
        keys = _plain_keys(value)
        if keys.get("disabled") is not True and keys.get("enabled") is not False:
            plain = re.sub(r"[^\w.-]+", "-", name)[:64] or "server"
            found[plain] = _define(
                plain,
                keys,
                root,
                _Expansion(root, inputs or {}, launch.environment) if name in written else None,
                launch,
            )
    return list(found.values())


def _plain_keys(table: object) -> dict[str, Any]:
    pairs = table.items() if isinstance(table, dict) else ()
    return {re.sub("[-_]", "", key.lower()): value for key, value in pairs if value is not None}


def _define(
    name: str, keys: dict[str, Any], root: str, expansion: "_Expansion | None", launch: Launch
) -> McpDefinition:
    try:
        known = {key: value for key, value in keys.items() if key in _KEYS}
        known |= {"oauth": _plain_keys(known["oauth"])} if "oauth" in known else {}
        if isinstance(variables := known.get("env"), dict):
            known["env"] = {
                key: str(each).lower() if isinstance(each, bool) else each for key, each in variables.items()
            }
        known = expansion.of(known) if expansion else known
        if expansion and (missing := tuple(dict.fromkeys(expansion.missing))):
            problem = f"it needs a value for {', '.join(missing)}"
            return McpDefinition(name, McpEntry(), launch, problem, inputs=(*dict.fromkeys(expansion.asked),))
        entry = McpEntry.model_validate(known)
        _check(entry)
        from_file = _variables_in(os.path.join(root, str(known["envfile"]))) if known.get("envfile") else {}
    except ValidationError as error:
        first = error.errors()[0]
        return McpDefinition(name, McpEntry(), launch, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
    except (ValueError, RecursionError) as error:
        return McpDefinition(name, McpEntry(), launch, str(error))
    folder = os.path.join(root, launch.environment.expand_home(entry.cwd)) if entry.command else ""
    hidden = [*(expansion.values if expansion else ()), *entry.headers.values(), *filter(None, from_file.values())]
    hidden += entry.headers.get("Authorization", "").split()[1:]
    entry = entry.model_copy(
        update={"command": launch.environment.expand_home(entry.command), "cwd": folder, "env": from_file | entry.env}
    )
    return McpDefinition(
        name, entry, launch, secrets=(*hidden,), inputs=(*dict.fromkeys(expansion.asked if expansion else ()),)
    )


_KEYS = {
    "type",
    "command",
    "args",
    "env",
    "envfile",
    "cwd",
    "url",
    "serverurl",
    "httpurl",
    "headers",
    "oauth",
    "timeout",
}
_KEYS |= {"trustreadonlyhints", "disabledtools", "excludetools", "enabledtools", "includetools"}


def _check(entry: McpEntry) -> None:
    if bool(entry.command) == bool(entry.url):
        raise ValueError("it needs either a command or a url")
    if entry.url and not entry.url.lower().startswith(("http://", "https://")):
        raise ValueError("url must start with http:// or https://")


def _variables_in(path: str) -> dict[str, str | None]:
    from dotenv import dotenv_values

    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _MAX_ENV_FILE_BYTES:
            raise OSError(f"it must be a file of at most {_MAX_ENV_FILE_BYTES:,} bytes")
        return dict(dotenv_values(path, encoding="utf-8-sig", interpolate=False))
    except (OSError, UnicodeError) as error:
        raise ValueError(f"envFile: cannot read {path}: {error}") from None


class _Expansion:
    """An expansion fills in each `${NAME}` in a server's entry, and a `~` at the start of a path.

    It raises `ValueError` for a variable that is not set and has no default.
    """

    def __init__(self, root: str, inputs: Mapping[str, str], environment: Environment) -> None:
        self._environment = environment
        self.values: list[str] = []
        """These values came from the environment or from the user, and may be secret."""
        self.asked: list[str] = []
        self.missing: list[str] = []
        self._inputs = inputs
        self._places = {"workspaceFolder": root, "workspaceFolderBasename": os.path.basename(root)}
        self._places |= {"userHome": self._environment.home, "pathSeparator": os.sep, "/": os.sep}

    def of(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.of(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.of(each) for each in value]
        return _VARIABLE.sub(self._value, _HOME.sub(r"\1${userHome}", value)) if isinstance(value, str) else value

    def _value(self, match: re.Match[str]) -> str:
        name, default = match.groups()
        if name in self._places:
            return self._places[name]
        if (asked := name.removeprefix("input:")) != name:
            found = self._inputs.get(asked, self._environment.variables.get(re.sub(r"\W", "_", asked).upper()))
            self.asked.append(asked)
            if found is None:
                self.missing.append(asked)
        elif (found := self._environment.variables.get(name)) is None and default is None:
            raise ValueError(f"the variable {name} is not set")
        self.values += filter(None, [found])
        return found or default or ""
