"""This module gives the fleet's tests a repository with tasks, a model that does what each prompt spells out, and a
relay whose links can be cut.
"""

import json
import socket
import subprocess
import threading
from contextlib import suppress
from itertools import repeat

from support.model_server import END, delta, usage


def git(sandbox, *arguments, **options):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
    options = {"cwd": sandbox.project, "env": sandbox.env, "check": True, "capture_output": True, **options}
    return subprocess.run(["git", *identity, *arguments], **options).stdout.decode()


def commit(sandbox):
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--allow-empty", "-m", "Start"]):
        git(sandbox, *arguments)


def task(name, *steps, **more):
    """Returns a task whose prompt is `steps` as JSON. `obey` plays the steps from the prompt, so that many tasks can
    run at once.
    """
    return {"id": name, "prompt": json.dumps(steps), **more}


def obey(model):
    def reply(request):
        steps = json.JSONDecoder().raw_decode(request["messages"][1]["content"])[0][
            sum(m["role"] == "assistant" for m in request["messages"]) :
        ]
        if not steps:
            return delta(content="Done.", finish="stop") + usage(900, 100, cost=0.01) + END
        call = {"index": 0, "id": f"c{len(steps)}", "function": steps[0]}
        return delta(tool_calls=[call], finish="tool_calls") + usage(900, 100, cost=0.01) + END

    model.play(*repeat(reply, 2000))


def batch_arguments(sandbox, tasks, *flags, out="out"):
    (file := sandbox.folder / "tasks.jsonl").write_text("".join(json.dumps(each) + "\n" for each in tasks))
    obey(sandbox.model)
    return ["batch", str(file), "--out", str(sandbox.folder / out), *sandbox.flags, *flags]


def summary(sandbox, out="out"):
    return {each["id"]: each for each in json.loads((sandbox.folder / out / "summary.json").read_text())["tasks"]}


def events(sandbox, name, out="out"):
    """Returns the events of a task, without the task's final record. It asserts that no event is lost or doubled."""
    *found, record = map(json.loads, (sandbox.folder / out / f"{name}.jsonl").read_bytes().split(b"\n")[:-1])
    assert record["type"] == "task" and [each["seq"] for each in found] == list(range(1, len(found) + 1))
    return found


class Relay:
    """A relay forwards TCP connections to `port`. It cuts each connection after `allowance()` bytes in one
    direction.
    """

    def __init__(self, port, allowance, host="127.0.0.1"):
        self.links = 0
        self._listener = socket.create_server((host, 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=((host, port), allowance), daemon=True).start()

    def close(self):
        with suppress(OSError):  # only Linux needs and allows this for a listener
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self, target, allowance):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                far = socket.create_connection(target)
                self.links += 1
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._pass_on, args=(*pair, allowance()), daemon=True).start()

    def _pass_on(self, source, sink, left):
        with suppress(OSError):
            while left > 0 and (data := source.recv(min(left, 65536))):
                sink.sendall(data)
                left -= len(data)
        for each in (source, sink):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        source.close()
