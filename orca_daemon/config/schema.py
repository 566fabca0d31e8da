"""This module declares every setting, with its type and default."""

import ipaddress
import re
import shlex
from contextlib import suppress
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    model_validator,
)

from harness.context.working_set import DEFAULT_TOKENS
from orca_daemon.config.packages import installed
from orca_daemon.config.providers import LOCAL_SERVERS, PROVIDERS


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _provider(value: str) -> str:
    """Checks that `value` names a built-in provider or an installed package, and returns the name.

    `Models` checks that `packages` lists the package too, since that setting may be in another file.
    """
    if value.lower() in PROVIDERS:
        return value.lower()

    if value not in installed():
        raise ValueError(f"must be {', '.join(PROVIDERS)} or the name of an installed package")
    return value


def _web_address(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an address such as http://localhost:8080/v1")
    return value.rstrip("/").removesuffix("/chat/completions")


def _not_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


Count = Annotated[int, BeforeValidator(_not_bool)]
Mode = Literal["plan", "ask", "edit", "sandbox", "auto"]


def _command(value: str) -> str:
    """Checks a command rule, and returns it without a final wildcard.

    People add the wildcard to say "with any arguments", which is what a rule means anyway.
    """
    value = re.sub(r"[ :]\*$", "", value)
    if not shlex.split(value) or shlex.split(value)[0] == "*":
        raise ValueError("must start with a program")
    return value


def _host(value: str) -> str:
    """Returns the host of a host rule, without the scheme of a pasted address.

    A path is refused, because it would seem to narrow the rule and would not.
    """
    host = re.sub(r"(?i)^https?://", "", value).removesuffix("/").lower()
    if not host or not host.isascii() or re.search(r"[/\s@]", host):
        raise ValueError("must be a host in ASCII, such as docs.python.org, *.github.com or localhost:3000")
    return host


Pattern = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]


class Rules(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, str_strip_whitespace=True)

    commands: tuple[Annotated[Pattern, AfterValidator(_command)], ...] = ()
    read: tuple[Pattern, ...] = ()
    write: tuple[Pattern, ...] = ()
    tools: tuple[Pattern, ...] = ()
    hosts: tuple[Annotated[Pattern, AfterValidator(_host)], ...] = ()

    def __add__(self, other: "Rules") -> "Rules":
        return Rules.model_construct(**{name: rules + getattr(other, name) for name, rules in self})


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _one_path(value: str) -> str:
    """Returns a sandbox path without a final `/*` or `/**`, and refuses any other wildcard or variable.

    A wildcard would match nothing, so a path that was meant to be hidden would stay visible.
    """
    if re.search(r"[*?$]", value := value.removesuffix("/**").removesuffix("/*")) or not value:
        raise ValueError("must be a path, which may start with ~, without wildcards or variables")
    return value


Paths = Annotated[
    tuple[Annotated[Pattern, AfterValidator(_one_path)], ...], BeforeValidator(_listed), Field(max_length=200)
]


def _sandbox_host(value: str) -> str:
    """Returns a name, a pattern or an address in its shortest form, without the scheme and port of a pasted address."""
    host = _host(value)
    with suppress(ValueError):
        return str(ipaddress.ip_address(host))
    host = re.sub(r":\d+$", "", host).rstrip(".")
    with suppress(ValueError):
        return str(ipaddress.ip_address(host.strip("[]")))
    if not re.fullmatch(r"\*|(?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*", host):
        raise ValueError("must be one name or address, such as files.example.com, *.example.com or 10.0.0.5")
    return host


class SandboxRules(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, str_strip_whitespace=True)

    readable: Paths = ()
    writable: Paths = ()
    hidden: Paths = ()
    hosts: Annotated[
        tuple[Annotated[Pattern, AfterValidator(_sandbox_host)], ...], BeforeValidator(_listed), Field(max_length=1000)
    ] = ()

    def __add__(self, other: "SandboxRules") -> "SandboxRules":
        return SandboxRules.model_construct(**{name: paths + getattr(other, name) for name, paths in self})


class Worktree(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, str_strip_whitespace=True)

    bring: Annotated[tuple[Pattern, ...], BeforeValidator(_listed), Field(max_length=200)] = ()
    setup: str = Field("", max_length=10_000, pattern=r"^[^\x00]*$")

    def __add__(self, other: "Worktree") -> "Worktree":
        return Worktree.model_construct(bring=self.bring + other.bring, setup=other.setup or self.setup)


HookPoint = Literal["prompt", "before_tool", "after_tool", "after_edit", "before_end", "notify"]
_OTHER_POINTS = {
    "prompt": "userpromptsubmit beforeprompt onprompt",
    "before_tool": "pretooluse",
    "after_tool": "posttooluse",
    "after_edit": "afterfileedit",
    "before_end": "stop beforestop end runend",
    "notify": "notification",
}


def _point(value: object) -> object:
    """Translates another agent's name for a hook point into the daemon's own. Returns an unknown value unchanged."""
    word = re.sub(r"[-_ ]", "", str(value).lower())
    return next(
        (ours for ours, others in _OTHER_POINTS.items() if word in (ours.replace("_", ""), *others.split())), value
    )


def _alternatives(value: object) -> object:
    return value.split("|") if isinstance(value, str) else value


class Hook(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, str_strip_whitespace=True)

    on: Annotated[HookPoint, BeforeValidator(_point)]
    command: str = Field(min_length=1, max_length=10_000, pattern=r"^[^\x00]*$")
    tools: Annotated[tuple[Pattern, ...], BeforeValidator(_alternatives)] = ()
    paths: Annotated[tuple[Pattern, ...], BeforeValidator(_listed)] = ()
    timeout: Annotated[float, BeforeValidator(_not_bool)] | None = Field(None, gt=0, le=3600)
    sandbox: bool = True
    env: dict[Annotated[str, Field(pattern=r"^\w{1,100}$")], Annotated[str, Field(pattern=r"^[^\x00]*$")]] = {}
    dialect: Annotated[Literal["orca", "claude"], BeforeValidator(_lower)] = "orca"

    @model_validator(mode="after")
    def _has_only_what_counts(self) -> Self:
        if self.tools and not self.on.endswith("_tool"):
            raise ValueError("tools goes with before_tool and after_tool")
        if self.paths and self.on != "after_edit":
            raise ValueError("paths goes with after_edit")
        return self


def _tables(value: object) -> object:
    """Wraps a single table in a list, so that one hook can be written under `[hooks]`."""
    return [value] if isinstance(value, dict) else value


def _words(value: object) -> object:
    return [each.strip("\"'") for each in shlex.split(value, posix=False)] if isinstance(value, str) else value


def _ending(value: str) -> str:
    return "." + value.lower().lstrip("*.")


class LanguageServer(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, str_strip_whitespace=True)

    command: Annotated[tuple[Pattern, ...], BeforeValidator(_words)] = ()
    extensions: Annotated[tuple[Annotated[Pattern, AfterValidator(_ending)], ...], BeforeValidator(_listed)] = ()
    enabled: bool = True
    sandbox: bool = True
    settings: dict[str, JsonValue] = {}
    initialization_options: dict[str, JsonValue] = {}


def _complete(servers: dict[str, LanguageServer]) -> dict[str, LanguageServer]:
    for name, each in servers.items():
        if (
            name not in ("python", "typescript", "rust", "go", "c")
            and each.enabled
            and not (each.command and each.extensions)
        ):
            raise ValueError(f"{name} needs a command and extensions")
    return servers


Address = Annotated[str, AfterValidator(_web_address)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,200}$")]
Stop = Annotated[str, StringConstraints(strip_whitespace=False, min_length=1, max_length=200)]


class Profile(BaseModel):
    """A profile holds the settings that pick a model and say how to talk to it."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, str_strip_whitespace=True)

    provider: Annotated[str, AfterValidator(_provider)] = "openai"
    model: str | None = None
    base_url: Address | None = None
    key_variable: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]{0,99}$")
    key_command: str | None = Field(None, min_length=1, max_length=10_000, pattern=r"^[^\x00]*$")
    send_key: bool = True
    headers: dict[HeaderName, Annotated[str, Field(max_length=16_000)]] = Field({}, max_length=100)
    temperature: Annotated[float, BeforeValidator(_not_bool)] | None = Field(None, ge=0, le=2)
    max_output_tokens: Count | None = Field(None, ge=1)
    stop: Annotated[tuple[Stop, ...], BeforeValidator(_listed)] = Field((), max_length=16)
    reasoning_effort: Annotated[Effort, BeforeValidator(_lower)] | None = None
    chat_template: str | None = None
    request: dict[str, JsonValue] = {}
    text_tool_calls: bool = False
    context_window: Count | None = Field(None, ge=1000)


class Settings(Profile):
    profile: str | None = None
    profiles: dict[str, Profile] = {}
    local_servers: tuple[Address, ...] = tuple(LOCAL_SERVERS)

    mode: Annotated[Mode, BeforeValidator(_lower)] = "ask"
    working_set: Count = Field(DEFAULT_TOKENS, ge=4000)
    max_turns: Count = Field(100, ge=1)
    max_parallel_tools: Count = Field(128, ge=1)
    cheap_model: str | None = None
    max_subagents: Count = Field(8, ge=1)
    max_subagent_turns: Count = Field(1000, ge=1)
    promote_tools: tuple[str, ...] = ()
    parallel_commands: bool = False
    save_before_commands: bool = True
    trace_commands: bool = True
    shared: bool = True
    mcp_servers: dict[str, JsonValue] = {}
    mcp_config: str | None = None
    packages: tuple[str, ...] = ()
    allow: Rules = Field(default_factory=Rules.model_construct)
    deny: Rules = Field(default_factory=Rules.model_construct)
    sandbox: SandboxRules = Field(default_factory=SandboxRules.model_construct)
    hooks: Annotated[tuple[Hook, ...], BeforeValidator(_tables), Field(max_length=100)] = ()
    worktree: Worktree = Field(default_factory=Worktree.model_construct)
    language_servers: Annotated[dict[str, LanguageServer], AfterValidator(_complete)] = {}
