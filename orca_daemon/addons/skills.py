"""This module finds Agent Skills in plugins, in the home folder and in the project."""

import os
import re
from collections.abc import Iterable, Sequence

from harness.kernel.frozen import frozen
from orca_daemon.addons import front_matter, plugins
from orca_daemon.addons.finder import Finder, FoundFile, SearchFolder
from orca_daemon.addons.manifest import Plugin
from orca_daemon.common.errors import UnusableError

MAX_DESCRIPTION_CHARS = 1024

_FOLDERS = ".github/skills", ".cursor/skills", ".claude/skills", ".agents/skills"
_USABLE_NAME = r"\w[\w.-]{0,63}"
_STANDARD_NAME = r"(?=.{1,64}\Z)[^\W_]+(?:-[^\W_]+)*"


@frozen
class Skill:
    name: str
    description: str
    path: str
    """This is the path of the skill's SKILL.md, with links not resolved."""
    boundary: str | None
    """The skill's links must not lead outside this folder. It is None for a skill in the user's home folder."""
    is_for_model: bool = True
    is_for_user: bool = True
    hint: str = ""


def find(finder: Finder, places: Sequence[SearchFolder], rules: Iterable[Skill] = ()) -> list[Skill]:
    """Returns all skills, sorted by name. They include `rules`, which are instructions that load only on request.

    If two skills have the same name, the one nearer to the project wins. Within one place, `.agents` wins.
    """
    found = {each.name: each for each in rules}
    of_plugins: dict[str, Skill] = {}
    for plugin in plugins.installed(finder.warn, finder.folders):
        for name, skill in of_plugin(finder, plugin).items():
            if of_plugins.setdefault(name, skill) is not skill:
                finder.skip(skill.path, f"another plugin has a skill named {name}")
    groups = [_in(finder, finder.files(place, below), below, False) for place in places for below in _FOLDERS]
    for group in of_plugins, *groups:
        for name in group.keys() & found.keys():
            finder.unused[found[name].path] = f"{group[name].path} has the same name"
        found |= group
    return [found[name] for name in sorted(found)]


def of_plugin(finder: Finder, plugin: Plugin) -> dict[str, Skill]:
    """Returns the skills of a plugin, by name.

    In an Agent Plugin, a skill that does not follow the skill standard is skipped, as the plugin standard requires.
    """
    if plugin.is_claudes:
        return _in(finder, plugins.files_of(finder, plugin, "skills"), ".claude", False)
    files = finder.files(SearchFolder(plugin.root, plugin.root), "skills", depth=1)
    return _in(finder, [each for each in files if each.name.endswith("/SKILL.md")], "skills", True)


def _in(finder: Finder, files: Sequence[FoundFile], below: str, is_strict: bool) -> dict[str, Skill]:
    found: dict[str, Skill] = {}
    for file in files:
        fields = file.fields
        try:
            # In Claude Code's format, the first line of the body stands in for a missing description.
            optional = [front_matter.OPENING] if below.startswith(".claude") else []
            if not (description := front_matter.text_of(fields, "description", *optional)):
                if front_matter.HAS_MATTER in fields:
                    raise UnusableError("its front matter has no description")
                raise UnusableError("it must start with a name and a description between two lines of ---")
            folder = os.path.basename(os.path.dirname(file.path))
            name = usable_name(front_matter.text_of(fields, "name"), folder, description if is_strict else None)
            if name in found:
                raise UnusableError(f"{found[name].path} has the same name")
            found[name] = Skill(
                name,
                finder.workspace.secrets.mask(description)[:MAX_DESCRIPTION_CHARS],
                file.path,
                file.boundary,
                not front_matter.is_on(fields, "disablemodelinvocation"),
                front_matter.is_on(fields, "userinvocable", "userinvokable", default=True),
                front_matter.text_of(fields, "argumenthint"),
            )
            if "allowedtools" in fields:
                finder.unused[f"allowed-tools in {file.path}"] = "a file grants nothing"
        except UnusableError as error:
            finder.skip(file.path, error)
    return found


def usable_name(name: str, folder: str, strict_description: str | None = None) -> str:
    """Returns `name` if it can be a slash command, and otherwise `folder` with hyphens for spaces.

    Raises `UnusableError` if neither is usable. If `strict_description` is given, the name and that description must
    also follow the skill standard.
    """
    if strict_description is not None:
        if name != folder or name != name.lower() or not re.fullmatch(_STANDARD_NAME, name):
            raise UnusableError("its name must be that of its folder: up to 64 small letters, digits and hyphens")
        if len(strict_description) > MAX_DESCRIPTION_CHARS:
            raise UnusableError(f"its description is longer than {MAX_DESCRIPTION_CHARS:,} characters")
    for candidate in name, "-".join(folder.split()):
        if re.fullmatch(_USABLE_NAME, candidate):
            return candidate
    raise UnusableError("its name must be up to 64 letters, digits and hyphens")
