"""This module works out what to add to a config file so that it says what other agents' settings say. It does
no I/O.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from orca_daemon.config.other_agents.translation import Translation, may_overlap
from orca_daemon.config.tables import plain_key


def with_imports(text: str, found: Sequence[Translation], asked: Sequence[Translation]) -> tuple[str, list[str]]:
    """Returns the TOML `text` with all that it lacks of `found`, and a sentence for each thing that is left out.

    An allow rule is left out if an ask rule in `asked` makes an exception to it.
    """
    import tomlkit

    document, left = tomlkit.parse(text), list[str]()
    for each in found:
        reasons = each.unheld | each.left_out
        for kind, rules in each.allow.items():
            for rule in rules:
                asking = (other for source in asked for other in source.ask.get(kind, ()))
                if other := next((other for other in asking if may_overlap(kind, rule, other)), None):
                    reasons[f"The allow rule {rule}"] = f"the ask rule {other} may make an exception to it"
                else:
                    _add(_child(_child(document, "allow", {}), kind, []), rule)
        for kind, rules in each.deny.items():
            for rule in rules:
                _add(_child(_child(document, "deny", {}), kind, []), rule)
        for hook in each.hooks:
            if isinstance(hooks := _child(document, "hooks", tomlkit.aot()), Mapping):
                reasons[f"The hook `{hook['command']:.100}`"] = "write your own hook under [[hooks]] first, not [hooks]"
            else:
                _add(hooks, hook)
        for name, server in each.servers.items():
            servers = _child(document, "mcp_servers", tomlkit.table(is_super_table=True))
            if _child(servers, name, _without_nulls(server), is_exact=True) != _without_nulls(server):
                reasons[f"The server {name}"] = "you have another of that name"
        left += (f"{what} in {each.source}: {why}." for what, why in reasons.items())
    return tomlkit.dumps(document), left


def _child(table: Any, key: str, default: object, *, is_exact: bool = False) -> Any:
    """Returns the value of `key`, however the user has spelled that, and first sets it to `default` if there
    is none.
    """
    spelled = next((each for each in table if each == key or (not is_exact and plain_key(each) == key)), key)
    if spelled not in table:
        table[spelled] = default
    return table[spelled]


def _add(items: Any, item: object) -> None:
    if item not in items:
        items.append(item)
        if isinstance(item, str) and len(items) > 2:
            items.multiline(True)


def _without_nulls(value: object) -> object:
    """Returns `value` without the nulls of JSON, which TOML lacks."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value if each is not None] if isinstance(value, list) else value
