"""This script tries what everyday tools need, and prints a line for each thing that fails: its name, a tab and why.

It runs inside the sandbox, so it imports only the standard library. Its arguments are the id of a process outside, the
path of git or an empty string, and a command line that prints a here-document. It also prints whatever it can read of
the environment of that process, for the caller to search.
"""

import ctypes
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress

assert sys.platform != "win32"

_KERNEL, _ARGUMENTS_AND_ENVIRONMENT = 1, 49


def main(outsider: str, git: str, *here_document: str) -> None:
    needs: dict[str, Callable[[], object]] = {
        "make a temporary file": lambda: os.unlink(_run("mktemp")),
        "use a here-document": lambda: _run(*here_document),
        "open a terminal": _open_terminal,
        "use a socket of its own": _use_socket,
        "run git": lambda: git and (_run(git, "init", "-q", "repository"), _run(git, "-C", "repository", "status")),
    }
    for name, attempt in needs.items():
        try:
            attempt()
        except OSError as error:
            print(name, " ".join(str(error).split()), sep="\t")
    print("environment", ascii(_environment_of(int(outsider))), sep="\t")


def _run(*argv: str) -> str:
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise OSError(done.stderr)
    return done.stdout.strip()


def _open_terminal() -> None:
    outer, inner = os.openpty()
    os.write(inner, b".")
    os.read(outer, 1)


def _use_socket() -> None:
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(address := os.path.join(folder, "a-name-as-long-as-tools-choose.sock"))
        server.listen()
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(address)


def _environment_of(outsider: int) -> bytes:
    found = b""
    if sys.platform == "darwin":
        name, size = (ctypes.c_int * 3)(_KERNEL, _ARGUMENTS_AND_ENVIRONMENT, outsider), ctypes.c_size_t(1 << 16)
        answer = ctypes.create_string_buffer(size.value)
        if ctypes.CDLL(None).sysctl(name, 3, answer, ctypes.byref(size), None, 0) == 0:
            found = answer.raw[: size.value]
    else:
        with suppress(OSError), open(f"/proc/{outsider}/environ", "rb") as file:
            found = file.read()
    return found


if __name__ == "__main__":
    main(*sys.argv[1:])
