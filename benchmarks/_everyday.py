"""This module has ten tasks in the parcel service project, each as the tool calls that a capable model would make. The
calls are model-written, but no model runs when they are played.
"""

from collections.abc import Mapping

Step = tuple[str, Mapping[str, object]]


def sh(command: str, **more: object) -> Step:
    return "shell", {"command": command, **more}


def read(path: str) -> Step:
    return "read_file", {"path": path}


def edit(path: str, old: str, new: str) -> Step:
    return "edit_file", {"path": path, "old_text": old, "new_text": new}


def write(path: str, content: str) -> Step:
    return "write_file", {"path": path, "content": content}


def process(**arguments: object) -> Step:
    return "call_tool", {"name": "process", "arguments": arguments}


MORE_FILES = {
    ".gitignore": ".env\n.venv\n__pycache__\n.pytest_cache\n.ruff_cache\n",
    ".env": "MAIL_PASSWORD=example\n",
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["src"]\n',
    "Makefile": "test:\n\tpython -m pytest -q\n",
    "tests/test_mailer.py": "import mailer\n\n\ndef test_deliver():\n    assert mailer.deliver(1) == 1\n",
    "tests/test_tracking.py": "import tracking\n\n\ndef test_late():\n    assert tracking.is_late(9)\n",
}


def tasks(port: int, wheels: str) -> dict[str, list[Step]]:
    """Returns the steps of each task, by the task's name. Each step is one call, which is played as a batch of its own.
    A step passes `access` where the notice of the `sandbox` mode asks the model to.
    """
    return {
        "fix a failing test": [
            sh("ls && git log --oneline -5"),
            sh("python -m pytest -q 2>&1 | tail -20"),
            sh("rg -n is_late"),
            read("src/tracking.py"),
            edit("src/tracking.py", "days < 5", "days > 5"),
            sh("python -m pytest tests/test_tracking.py -q"),
            sh("git diff"),
        ],
        "explain the code": [
            sh("find . -name '*.py' -not -path './.git/*' | sort | head -50"),
            sh("wc -l src/*.py"),
            sh("grep -rn '^import' src"),
            sh('for f in src/api.py src/orders.py; do echo "== $f"; cat $f; done'),
        ],
        "add a function": [
            sh("git grep -n 'def rate'"),
            read("src/zones.py"),
            edit(
                "src/zones.py",
                "def nearest_depot",
                "def is_remote(town):\n  return town=='Lark'\n\n\ndef nearest_depot",
            ),
            write("tests/test_zones.py", "import zones\ndef test_remote():\n  assert zones.is_remote('Lark')\n"),
            sh("ruff format src tests && ruff check src tests"),
            sh("python -m pytest tests/test_zones.py -x -q"),
            sh("git status --short && git diff --stat"),
        ],
        "rename across files": [
            sh("grep -rn deliver --include='*.py' ."),
            sh("sed -i 's/deliver/send/g' src/mailer.py src/notify.py tests/test_mailer.py"),
            sh("rg -n 'deliver' || echo none"),
            sh("python -m pytest -q"),
            sh("git diff -- src"),
        ],
        "find a cause in the logs": [
            sh("ls -la logs/"),
            sh("grep -n 'ERROR\\|FATAL' logs/*.log"),
            sh("grep ERROR logs/mailer.log | cut -d' ' -f6 | sort | uniq -c"),
            sh("diff config/staging.ini config/production.ini"),
            read("config/production.ini"),
            edit("config/production.ini", "workers = 4", "workers = 2"),
            sh("git diff config/"),
        ],
        "remove dead code": [
            sh("rg -l 'legacy|old_quote'"),
            sh("git log --oneline -- src/legacy.py"),
            sh("rm src/legacy.py"),
            sh("ruff check src"),
            sh("make test"),
            sh("git status --short"),
        ],
        "change a schema": [
            sh("ls schemas/*.json"),
            sh("cat schemas/parcel_v*.json"),
            sh("cp schemas/parcel_v2.json schemas/parcel_v3.json"),
            read("schemas/parcel_v3.json"),
            edit("schemas/parcel_v3.json", '"weight": "integer"', '"weight": "number"'),
            sh("python -c \"import json; print(json.load(open('schemas/parcel_v3.json')))\""),
            sh("diff schemas/parcel_v2.json schemas/parcel_v3.json"),
        ],
        "try a server": [
            sh("grep -n PORT src/*.py"),
            process(action="start", command=f"python -m http.server {port} -b 127.0.0.1 -d schemas", pattern="Serving"),
            sh(f"curl -s http://127.0.0.1:{port}/parcel_v1.json"),
            sh(f"curl -s http://127.0.0.1:{port}/depot_v1.json | head -3"),
            sh(f"curl -s -o /dev/null -w '%{{http_code}}' http://127.0.0.1:{port}/missing"),
            process(action="stop", id=1),
        ],
        "add a dependency": [
            sh("which python && python --version"),
            sh("cat requirements.txt"),
            sh(f"python -m pip install -q --no-index -f {wheels} --target .venv/lib labels", access="network"),
            read("requirements.lock"),
            edit("requirements.lock", "geodist==1.9", "geodist==1.4"),
            sh("python -m pytest -q tests"),
        ],
        "tidy up and commit": [
            sh("git status && git diff --stat"),
            sh("ruff format . && ruff check --fix ."),
            sh("python -m pytest -q 2>&1 | tail -3"),
            sh("git add -A && git commit -qm 'Tidy up'", access="full"),
            sh("git log --oneline -3"),
        ],
    }
