import json

import pytest

from orca_daemon.common.errors import UsageError
from orca_daemon.fleet.tasks import Task, read_tasks


def test_a_file_as_people_save_it(tmp_path):
    text = '\ufeff// mine\r\n{"ID": 7, "Prompt": "a\u2028é", "check": null}\r\n\r\n'
    text += '\ufeff {"id": "b.c", "prompt": "x,}", "check": "y",},'
    (file := tmp_path / "t").write_bytes(text.encode())
    assert read_tasks(file) == [Task("7", "a\u2028é"), Task("b.c", "x,}", "y")]
    file.write_text(f"```json\n{text}\n```", "utf-8")
    with pytest.raises(UsageError, match="Markdown fence"):
        read_tasks(file)
    file.write_text(text, "utf-16")
    with pytest.raises(UsageError, match="line 1: it is not UTF-8"):
        read_tasks(file)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"id": "b", "prompt": "x"', "not one JSON object"),
        ("[" * 100_000, "a task is an object"),
        ('{"id": "A", "prompt": "x"}', "line 1 has the id A too"),
        ('{"id": "b", "prompt": " "}', "the prompt must be"),
        ('{"id": "b", "prompt": "x", "chek": "y"}', "no 'chek'"),
        ('{"id": "b", "prompt": "x", "check": ["y"]}', "the check must be"),
        ('{"id": "b", "ID": "c", "prompt": "x"}', "one key twice"),
        *[
            (json.dumps({"id": name, "prompt": "x"}), "no safe name")
            for name in ("../b", "a/b", "a\\b", "-f", ".git", "b.", "b\n", "NUL", "com1.x", "é", "b" * 101, None, True)
        ],
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_line_is_refused_by_its_number(tmp_path, line, words):
    (file := tmp_path / "t").write_text(f'{{"id": "a", "prompt": "x"}}\n\n{line}\n')
    with pytest.raises(UsageError, match=f"line 3: .*{words}"):
        read_tasks(file)


def test_one_json_array_is_a_list_of_tasks_too(tmp_path):
    text = '\ufeff// mine\r\n[\r\n {"id": "a",\r\n  "prompt": "x]"}, // first\r\n {"id": "b", "prompt": "y"},\r\n]\r\n'
    (file := tmp_path / "tasks.json").write_bytes(text.encode())
    assert [(each.id, each.prompt) for each in read_tasks(file)] == [("a", "x]"), ("b", "y")]
    for old, new, complaint in ('"b"', '"A"', "line 5: line 3 has"), ("\n]", "\n", "line 7"), ("\n]", "]]", "follows"):
        file.write_bytes(text.replace(old, new).encode())
        with pytest.raises(UsageError, match=complaint):
            read_tasks(file)
