import base64
import json

import pytest

from support.pictures import picture

OUTPUTS = [
    {"output_type": "stream", "name": "stdout", "text": [f"{n}\n" for n in range(100)]},
    {"output_type": "display_data", "metadata": {}, "data": {"image/png": "A" * 50_000, "text/plain": ["<Figure>"]}},
]
BOOK = {
    "cells": [
        {"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["# Über\n", "text"]},
        {"cell_type": "code", "execution_count": 1, "id": "b", "metadata": {}, "outputs": OUTPUTS, "source": ["x = 1"]},
    ],
    "metadata": {"scale": 1.5},
    "nbformat": 4,
    "nbformat_minor": 5,
}
SAVED = {
    "jupyter": json.dumps(BOOK, indent=1, ensure_ascii=False) + "\n",
    "windows": "\ufeff" + json.dumps(BOOK, indent=2).replace("\n", "\r\n"),
    "one line": json.dumps(BOOK).replace("1.5", "1.50"),
}


def sources(file):
    return [(each["cell_type"], "".join(each["source"])) for each in json.loads(file.read_bytes())["cells"]]


@pytest.mark.parametrize("saved", SAVED)
async def test_a_notebook_is_read_as_cells_and_an_edit_changes_only_a_source(bench, saved):
    file = bench.put("n.ipynb", SAVED[saved])
    page = await bench.ok("read_file", path="n.ipynb")
    assert "4|<<code 2>>\n5|x = 1\n6|<<output>>" in page and "[image/png]" in page and len(page) < 500
    await bench.ok("edit_file", path="n.ipynb", old_text="x = 1", new_text='x = "2"')
    assert file.read_bytes().decode() == SAVED[saved].replace("x = 1", 'x = \\"2\\"')


async def test_cells_are_added_and_removed_by_their_headings(bench):
    file = bench.put("n.ipynb", SAVED["jupyter"])
    await bench.edit("n.ipynb", "<<markdown 1>>\n# Über\ntext\n", "<<code>>\nimport a\nimport b\n")
    assert sources(file) == [("code", "import a\nimport b"), ("code", "x = 1")]
    book = json.loads(text := file.read_text("utf-8"))
    assert text == json.dumps(book, indent=1, ensure_ascii=False) + "\n" and book["cells"][1] == BOOK["cells"][1]
    assert book["cells"][0].keys() == BOOK["cells"][1].keys()


async def test_nothing_leaves_a_notebook_invalid_or_drops_unseen_outputs(bench):
    file = bench.put("n.ipynb", SAVED["jupyter"])
    await bench.ok("read_file", path="n.ipynb")
    assert "valid notebook" in await bench.refused("edit_file", path="n.ipynb", old_text='"nbformat": 4,', new_text="{")
    assert "outputs cannot" in await bench.refused("edit_file", path="n.ipynb", old_text="<Figure>", new_text="x")
    assert "valid notebook" in await bench.refused("write_file", path="new.ipynb", content="x = 1")
    assert "not seen" in await bench.refused("write_file", path="n.ipynb", content=json.dumps(BOOK | {"cells": []}))
    assert file.read_text("utf-8") == SAVED["jupyter"]


async def test_an_image_is_shown_as_one(bench):
    bench.put("a.PNG", base64.b64decode(picture(40, 30))), bench.put("pointer.png", "version 1\n")
    assert (
        "40 by 30" in await bench.ok("read_file", path="a.PNG")
        and bench.results()[-1].images[0].mime_type == "image/png"
    )
    assert await bench.ok("read_file", path="pointer.png") == "1|version 1"
