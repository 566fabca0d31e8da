"""These tests run batches across machines. Each machine is a set of namespaces, on a network that exists only for the
test. The tests work only on Linux.
"""

import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import trustme

from support.daemon import COMMAND, Sandbox, eventually, of_type, results
from support.fleet import batch_arguments, commit, events, summary, task
from support.model_server import ModelServer, edit, tool

pytestmark = [pytest.mark.live, pytest.mark.isolated, pytest.mark.timeout(600)]

HERE, THERE, PORT = "10.77.0.1", "10.77.0.2", 8765
RAY = str(Path(sys.executable).with_name("ray"))


def sh(script, *through):
    return subprocess.run([*through, "sh", "-ec", script], check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def two_machines(tmp_path):
    """Sets up a second machine, which has processes of its own and cannot see the repository or the temporary files of
    the first. Yields the sandbox, the command prefix that enters the second machine, and a function that kills that
    machine.
    """
    own_disk = f"mount -t tmpfs none /dev/shm; mount -t tmpfs none {shlex.quote(str(tmp_path))}"
    spaces = "--net", "--pid", "--fork", "--mount-proc", "--kill-child"
    argv = ["unshare", *spaces, "sh", "-ec", f"{own_disk}; echo up; sleep 600; exit"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as other:
        try:
            other.stdout.readline()
            first = sh(f"ps -o pid= --ppid {other.pid}").strip()
            enter = "nsenter", "-t", first, "--net", "--pid", "--mount"
            sh(f"mount -t tmpfs none /dev/shm; ip link add here type veth peer name there netns {first}")
            sh(f"ip address add {HERE}/24 dev here; ip link set here up")
            sh(f"ip address add {HERE}/32 dev lo")  # the veth pair vanishes when the other machine dies
            sh(f"ip address add {THERE}/24 dev there; ip link set there up; ip link set lo up", *enter)
            with ModelServer(HERE) as model:
                sandbox = Sandbox(tmp_path, model)
                sandbox.write("a.txt", "one\r\ntwo\r\n")
                sandbox.write("harness/__init__.py", "raise SystemExit('the project, not ours')\n")
                commit(sandbox)
                yield sandbox, enter, other.kill
        finally:
            other.kill()


def over_tls(sandbox):
    authority, own, trusted = trustme.CA(), sandbox.folder / "runner.pem", sandbox.folder / "ca.pem"
    authority.issue_cert(HERE).private_key_and_cert_chain_pem.write_to_path(own)
    authority.cert_pem.write_to_path(trusted)
    return "--listen", f"{HERE}:{PORT}", "--tls-cert", str(own), "--tls-ca", str(trusted)


def test_ray_gives_the_patches_of_local_though_a_node_dies(tmp_path):
    def change(n):
        made = tool("shell", command=rf"ip -o address; env; printf '\0-{n}' >new{n}.bin; sleep 2")
        return task(f"t{n}", tool("read_file", path="a.txt"), edit("a.txt", "two", str(n)), made, check="test -e new*")

    tasks = [change(n) for n in range(9)]
    with two_machines(tmp_path) as (sandbox, enter, kill):
        assert sandbox.command(*batch_arguments(sandbox, tasks, "--mode", "auto", out="local")).returncode == 0
        sandbox.env |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_TOKEN": os.urandom(32).hex(), "TMPDIR": "/dev/shm"}
        start = RAY, "start", "--disable-usage-stats", "--object-store-memory=100000000"
        head = *start, "--head", "--num-cpus=1", "--include-dashboard=false", f"--node-ip-address={HERE}"
        node = *enter, *start, "--num-cpus=2", f"--address={HERE}:6379", f"--node-ip-address={THERE}"
        for argv in (head, node):
            subprocess.run(argv, env=sandbox.env, cwd="/", check=True, stdin=subprocess.DEVNULL)
        sandbox.env["RAY_ADDRESS"] = f"{HERE}:6379"
        flags = "--mode", "auto", "--launcher", "ray", *over_tls(sandbox)
        runner = sandbox.spawn(*batch_arguments(sandbox, tasks, *flags, out="ray"))

        def places():
            texts = [path.read_text() for path in (sandbox.folder / "ray").glob("*.jsonl")]
            return [('"type":"task"' in text, '"type":"result"' in text) for text in texts if f"{THERE}/24" in text]

        eventually(lambda: (True, True) in places() and (False, False) in places(), 120)
        kill()
        assert runner.wait(400) == 0
        assert max(each["attempts"] for each in summary(sandbox, "ray").values()) == 2
        for name in summary(sandbox, "ray"):
            patch = (sandbox.folder / "ray" / f"{name}.patch").read_bytes()
            assert patch == (sandbox.folder / "local" / f"{name}.patch").read_bytes() and b"GIT binary patch" in patch
            assert len(of_type(events(sandbox, name, "ray"), "result")) == 1

        assert sandbox.env["RAY_AUTH_TOKEN"] not in str(sandbox.model.requests[-30:])

        waiting = [task(name, tool("shell", command="sleep 500")) for name in "ab"]
        runner = sandbox.spawn(*batch_arguments(sandbox, waiting, *flags, out="stopped"))
        eventually(lambda: "\nsleep 500" in sh("ps -eo args"), 120)
        runner.terminate()
        assert runner.wait(60) == 130
        eventually(
            lambda: not [row for row in sh("ps -eww -o args").split("\n") if "sleep 500" in row or "--connect" in row]
        )


def test_a_worker_that_takes_no_inbound_connection_resumes_after_its_link_is_cut(tmp_path):
    with two_machines(tmp_path) as (sandbox, enter, _):
        for port in (PORT, sandbox.model.server_port):
            sh(f"ip rule add pref 10 ipproto tcp dport {port} lookup main", *enter)
        sh("ip rule add pref 20 ipproto tcp blackhole", *enter)
        listener = f"import socket, time; s = socket.create_server(('{THERE}', 80)); print(flush=True); time.sleep(2)"
        with subprocess.Popen([*enter, sys.executable, "-c", listener], stdout=subprocess.PIPE) as control:
            control.stdout.readline()
            knock = f"import socket; socket.create_connection(('{THERE}', 80), 1)"
            assert b"timed out" in subprocess.run([sys.executable, "-c", knock], capture_output=True).stderr

        def links():
            return sh(f"ss -Htn state established dport = :{PORT}", *enter).split()[2::4]

        ticks = tool("shell", command="for n in $(seq 200); do echo $n; sleep 0.2; done | tee ticks")
        launcher = "--launcher", "command", "--command", shlex.join([*enter, COMMAND, "worker", "--connect", "{url}"])
        arguments = batch_arguments(sandbox, [task("a", ticks)], "--mode", "auto", *launcher, *over_tls(sandbox))
        runner, log = sandbox.spawn(*arguments), sandbox.folder / "out/a.jsonl"
        eventually(lambda: log.exists() and "tool_progress" in log.read_text(), 60)
        first = links()
        assert len(first) == 1 and not sh("ss -Hltun", *enter)
        sh("ip link set here down")
        eventually(lambda: not links(), 60)
        sh("ip link set here up")
        assert runner.wait(120) == 0 and summary(sandbox)["a"]["attempts"] == 1
        found, expected = events(sandbox, "a"), "".join(f"{n}\n" for n in range(1, 201))
        shown = "".join(each["text"] for each in of_type(found, "tool_progress"))
        assert expected.startswith(shown) and "195" in shown and results(found)[0]["output"].split() == expected.split()
