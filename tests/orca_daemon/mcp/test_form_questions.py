"""These tests cover how a field of a server's form is put to the user."""

import pytest

from orca_daemon.mcp.forms import filled


@pytest.mark.parametrize(("items", "ending"), [({"enum": ["a", "b"]}, "tags (any of: a, b)"), ({}, "tags")])
async def test_a_list_names_its_values_only_if_it_has_some(items, ending):
    asked = []

    async def ask(question, choices):
        asked.append(question)
        return "a"

    schema = {"properties": {"tags": {"type": "array", "items": {"type": "string", **items}}}, "required": ["tags"]}
    assert await filled("server", "Which?", schema, ask) == {"tags": ["a"]}
    assert asked[0].endswith(ending)
