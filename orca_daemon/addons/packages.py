"""This module gets the tools and extensions of the Python packages that the config names."""

from collections.abc import Callable, Collection, Sequence

from harness.kernel import Agent, Extension, Tool, ToolSpec
from harness.providers import ScriptedModel
from harness.workspace import Workspace
from orca_daemon.common.errors import UnusableError
from orca_daemon.config.packages import HasExtensions, HasModel, HasTools, foreign_code, load

Parts = tuple[list[Tool], list[Extension]]


class Packages:
    """This class loads the tools and extensions of packages.

    Each package is asked only once, so its tools and extensions can keep state for the session.
    """

    def __init__(self, workspace: Workspace, built_in: Collection[str], warn: Callable[[str], object]) -> None:
        self._built_in = built_in
        self._workspace = workspace
        self._warn = warn
        self._made: dict[str, Parts] = {}

    def parts(self, names: Sequence[str]) -> Parts:
        tools, extensions = list[Tool](), list[Extension]()
        taken = set(self._built_in)
        for name in dict.fromkeys(names):
            try:
                if name not in self._made:
                    self._made[name] = self._make(name)
                own_tools, own_extensions = self._made[name]
                own = [tool.spec.name for tool in own_tools]
                if clashes := [each for each in own if each in taken or own.count(each) > 1]:
                    raise UnusableError(f"there is already a tool named {clashes[0]}")
            except UnusableError as error:
                self._warn(self._workspace.secrets.mask(f"Skipped the package {name}: {error}."))
                continue
            taken.update(own)
            tools += own_tools
            extensions += own_extensions
        return tools, extensions

    def _make(self, name: str) -> Parts:
        package = load(name)
        if not isinstance(package, HasTools | HasExtensions | HasModel):
            raise UnusableError("it has none of the functions tools, extensions and model")
        with foreign_code():
            tools = list(package.tools(self._workspace)) if isinstance(package, HasTools) else []
            extensions = list(package.extensions(self._workspace)) if isinstance(package, HasExtensions) else []
            # Bad extensions and tools are caught now. Otherwise they would fail each run, when its agent is built.
            Agent(ScriptedModel(), extensions=extensions)
            for tool in tools:
                if not isinstance(tool.spec, ToolSpec) or not callable(tool.run):
                    raise TypeError(f"{tool!r} is not a tool")
        return tools, extensions
