import asyncio
import shutil
import venv

import pytest

from harness import Workspace, core_tools
from support.tools import Bench, call, until

needs_bun = pytest.mark.skipif(not shutil.which("bun"), reason="Bun is not installed")


def each(python, bun):
    cases = [pytest.param("python", code, id=f"python-{n}") for n, code in enumerate(python)]
    cases += [pytest.param("bun", code, id=f"bun-{n}", marks=needs_bun) for n, code in enumerate(bun)]
    return pytest.mark.parametrize(("tool", "code"), cases)


async def test_python_gives_output_values_and_tracebacks(bench):
    code = "import os, sys\nprint('ü', end=''); os.system('echo 2'); print(3, file=sys.stderr)\nx = 6\n[x]"
    assert await bench.ok("python", code=code) == "ü2\n3\n[6]"
    assert await bench.ok("python", code="def f():\r\n    return x / 0") == "(no output)"
    trace = await bench.refused("python", code="f()")
    assert "return x / 0" in trace and trace.endswith("division by zero") and "driver" not in trace
    assert "SyntaxError" in await bench.refused("python", code="x = = 1")
    assert "EOFError" in await bench.refused("python", code="input()")
    assert "SystemExit" in await bench.refused("python", code="sys.exit(2)")
    assert await bench.ok("python", code="import asyncio\nawait asyncio.sleep(0, x * 7)") == "42"
    assert await bench.ok("python", code="import pickle; pickle.loads(pickle.dumps(f)) is f") == "True"
    assert "NameError" in await bench.refused("python", code="x", restart=True)


async def test_python_is_the_workspaces_own_and_sees_the_writes_before_it(bench):
    venv.create(bench.root / ".venv", symlinks=True)
    bench.put("json.py", "raise SystemExit('this must not replace what the driver imports')")
    assert await bench.ok("python", code="import sys; print(sys.prefix)") == bench.workspace.resolve(".venv")
    calls = (
        call("write_file", path="m.py", content="y = 5"),
        call("python", code="import m"),
        call("python", code="m.y"),
    )
    assert (await bench.batch(*calls))[-1].text == "5"


async def test_a_broken_environment_is_named(bench):
    bench.put(".venv/bin/python", "not a program")
    assert ".venv/bin/python: Permission denied" in await bench.refused("python", code="1")


@needs_bun
async def test_bun_keeps_declarations_and_takes_typescript_imports_and_await(bench):
    bench.put("lib.ts", "export const seven: number = 7;")
    assert await bench.ok("bun", code="const x: number = 5; console.error('ü'); ({x})") == "ü\n{\n  x: 5,\n}"
    await bench.ok("bun", code="const x = await Promise.resolve(6); import {seven} from './lib.ts'; class A {}")
    assert await bench.ok("bun", code="function f() { return x * seven }\nf() + new A().constructor.name") == '"42A"'
    assert await bench.ok("bun", code="require('./lib.ts').seven") == "7"
    trace = await bench.refused("bun", code="function g() { throw new RangeError('no') }; g()")
    assert trace.startswith("RangeError: no\n    at g") and "driver" not in trace
    assert "Unexpected" in await bench.refused("bun", code="let = = 1")
    await bench.ok("bun", code="setTimeout(() => { throw new Error('later') }); await Bun.sleep(20)")
    assert await bench.ok("bun", code="x") == "6"


@needs_bun
async def test_bun_takes_no_secrets_and_no_scripts_from_the_folder(bench):
    bench.put(".env", "TOKEN=secret\n"), bench.put("bunfig.toml", 'preload = ["./early.js"]')
    bench.put("early.js", "globalThis.early = 1")
    assert await bench.ok("bun", code="[process.env.TOKEN, globalThis.early].join()") == '","'


def test_bun_is_not_offered_where_it_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert {"python", "bun"} & {tool.spec.name for tool in core_tools(Workspace(tmp_path))} == {"python"}


@each(["while True: pass", "import time; time.sleep(60)"], ["while (true) {}", "await Bun.sleep(60000)"])
async def test_a_timeout_keeps_the_state(bench, tool, code):
    await bench.ok(tool, code="x = 42")
    for _ in range(2):
        text = await bench.refused(tool, code=code, timeout=0.3)
        assert text.endswith("[Interrupted after 0.3 s. Its state is kept.]")
    assert await bench.ok(tool, code="x") == "42"


@each(["import signal\nsignal.signal(2, signal.SIG_IGN)\nwhile True: pass"], ["await 1; while (true) {}"])
async def test_code_that_will_not_stop_is_killed(bench, tool, code):
    await bench.ok(tool, code="x = 42")
    assert "Its state is gone" in await bench.refused(tool, code=code, timeout=0.3)
    assert "new process" in await bench.refused(tool, code="x")


@each(["import os; print('bye'); os._exit(7)"], ["console.log('bye'); process.exit(7)"])
async def test_after_a_crash_the_model_is_told(bench, tool, code):
    text = await bench.refused(tool, code=code)
    assert text.startswith("bye\n") and "exit code 7. Its state is gone" in text
    assert await bench.ok(tool, code="6 * 7") == "42"


@each(["print('\\0abc\\n' * 500_000, end='\\0'); 42"], ["console.log('\\0abc\\n'.repeat(500000)); 42"])
async def test_large_output_is_capped_and_stays_with_its_call(bench, tool, code):
    text = await bench.ok(tool, code=code)
    assert "read_tool_result" in text and text.endswith("42") and len(text) < 40_000
    assert await bench.ok(tool, code="1") == "1"


async def test_a_cancelled_call_keeps_its_output_and_the_state(bench):
    running = asyncio.create_task(bench.batch(call("python", code="x = 42; print('begun')\nwhile True: pass")))
    await until(lambda: any(event.type == "tool_progress" for event in bench.events))
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert "begun" in bench.results()[-1].text and await bench.ok("python", code="x") == "42"


async def test_keys_are_neither_in_the_environment_nor_in_the_output(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", key := "sk-0123456789abcdef")
    bench = Bench(tmp_path, Workspace(tmp_path, secrets=[key]))
    bench.put("key", key)
    code = "import os; print(os.getenv('SOME_KEY'), open('key').read(), 'sk-01', end='')"
    assert await bench.ok("python", code=code) == "None [hidden key] sk-01"
    bench.workspace.close()
