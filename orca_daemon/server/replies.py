"""This module prepares a method's result for an editor, in such a way that a very long one holds up no keystroke."""

import asyncio
from collections.abc import Mapping

from pydantic.alias_generators import to_camel

from orca_daemon.methods.table import as_plain
from orca_daemon.protocol.base import Wire
from orca_daemon.wire.connection import JsonText, to_json

MANY_ROWS = 1000


async def prepared(result: object) -> object:
    """Returns `result` as a plain JSON value, or as finished text if it has a long list.

    No other thread can run during one call of an encoder, so such a list is encoded a row at a time, in a thread.
    """
    if not isinstance(result, Wire):
        return result
    long = {name: rows for name, rows in result if isinstance(rows, list) and len(rows) > MANY_ROWS}
    others = result.model_dump(by_alias=True, exclude=set(long))
    return await asyncio.to_thread(_text, others, long) if long else others


def _text(others: Mapping[str, object], long: Mapping[str, list[object]]) -> JsonText:
    texts = {name: to_json(value) for name, value in others.items()}
    for name, rows in long.items():
        texts[to_camel(name)] = f"[{','.join(to_json(as_plain(row)) for row in rows)}]"
    return JsonText("{" + ",".join(f'"{name}":{text}' for name, text in texts.items()) + "}")
