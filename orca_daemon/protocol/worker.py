"""This module defines the requests that a batch runner can send to a worker, beyond those that an editor can send."""

from pydantic import Base64Bytes, Field, JsonValue

from orca_daemon.protocol.base import Wire

CHUNK_BYTES = 1_000_000


class Capabilities(Wire):
    approval: bool = False


class InitializeParams(Wire):
    answers: Capabilities = Field(default_factory=Capabilities)
    settings: dict[str, JsonValue] | None = None
    """These settings have the form of a config file. If they are given, the worker reads no config or state from its
    own machine.
    """
    key: str = ""


class UploadParams(Wire):
    data: Base64Bytes


class CheckoutParams(Wire):
    commit: str = Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")
    folder: str = ""
    excludes: str = ""
    original: str = ""
    """This is the top of the runner's checkout. Python's editable installs that lead there are led to the copy."""
    trusted: dict[str, JsonValue] | None = None
    """The checked-out copy is trusted if its own settings that need trust are equal to these settings."""


class PatchParams(Wire):
    offset: int = Field(0, ge=0)


class PatchResult(Wire):
    data: Base64Bytes
    size: int


class CheckParams(Wire):
    command: str = Field(min_length=1)
    timeout: float = Field(gt=0)


class CheckResult(Wire):
    exit_code: int | None
    """The exit code is None if the command timed out."""
    output: str
