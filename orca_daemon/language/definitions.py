"""This module decides which language servers the daemon can start, and for which files."""

import os
from collections.abc import Mapping
from dataclasses import field, replace

from harness.environment import Environment
from harness.kernel.frozen import frozen
from harness.workspace.files.virtual_environment import project_python
from orca_daemon.config.schema import LanguageServer

LANGUAGES = {
    ".c": "c", ".h": "c", ".cc": "cpp", ".cpp": "cpp", ".cxx": "cpp", ".hpp": "cpp", ".go": "go", ".js": "javascript",
    ".cjs": "javascript", ".mjs": "javascript", ".jsx": "javascriptreact", ".py": "python", ".pyi": "python",
    ".rs": "rust", ".ts": "typescript", ".cts": "typescript", ".mts": "typescript", ".tsx": "typescriptreact",
}  # fmt: skip
"""This maps each file ending to LSP's name for its language."""

# Each usual server has the prefixes of its languages' names, and its commands. The first command on the PATH is used.
_USUAL = {
    "python": (("python",), ["basedpyright-langserver --stdio", "pyright-langserver --stdio", "ty server"]),
    "typescript": (("typescript", "javascript"), ["typescript-language-server --stdio"]),
    "rust": (("rust",), ["rust-analyzer"]),
    "go": (("go",), ["gopls"]),
    "c": (("c",), ["clangd"]),
}
# Without a config of the project's, basedpyright would warn of every line that has no annotation.
_USUAL_SETTINGS: dict[str, object] = {"basedpyright": {"analysis": {"typeCheckingMode": "standard"}}}


@frozen
class LanguageDefinition:
    name: str
    argv: tuple[str, ...]
    extensions: tuple[str, ...]
    is_confined: bool
    settings: Mapping[str, object] = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)

    def takes(self, path: str) -> bool:
        return path.lower().endswith(self.extensions)


def definitions(
    configured: Mapping[str, LanguageServer], root: str, confines: bool, environment: Environment
) -> list[LanguageDefinition]:
    """Returns the configured language servers, and the usual servers that are on the PATH.

    The program of a usual server is never taken from the project in `root`.
    """
    found = []
    for name in dict.fromkeys([*configured, *_USUAL]):
        own, (languages, commands) = (
            configured.get(name) or LanguageServer.model_construct(),
            _USUAL.get(name, ((), [])),
        )
        usual = (
            (path, *rest)
            for first, *rest in map(str.split, commands)
            if (path := environment.find_program(first, [root]))
        )
        if own.enabled and (argv := _resolved(own.command, root, environment) or next(usual, ())):
            extensions = own.extensions or tuple(end for end, each in LANGUAGES.items() if each.startswith(languages))
            settings = {**_USUAL_SETTINGS, **own.settings}
            made = LanguageDefinition(name, argv, extensions, confines, settings, own.initialization_options)
            if ".py" in extensions and (python := project_python(root)):
                made = _with_python(made, python)
            found.append(made if own.sandbox else replace(made, is_confined=False))
    return found


def family_of(path: str) -> str:
    """Returns a name that the files have in common which can import each other."""
    ending = os.path.splitext(path)[1].lower()
    return next((name for name, (kinds, _) in _USUAL.items() if LANGUAGES.get(ending, "").startswith(kinds)), ending)


def _with_python(server: LanguageDefinition, python: str) -> LanguageDefinition:
    """Returns the server with the project's own environment. It may run that interpreter, which a confined command can
    replace, so it is confined in every mode.
    """
    own = server.settings.get("python")
    settings = {**server.settings, "python": {"pythonPath": python, **(own if isinstance(own, dict) else {})}}
    variables = {"VIRTUAL_ENV": os.path.dirname(os.path.dirname(python))}
    return replace(server, is_confined=True, settings=settings, variables=variables)


def _resolved(command: tuple[str, ...], root: str, environment: Environment) -> tuple[str, ...]:
    if not command:
        return ()
    program = environment.expand_home(command[0])
    program = os.path.join(root, program) if os.path.dirname(program) else program
    return environment.find_program(program, [root]) or environment.which(program) or program, *command[1:]
