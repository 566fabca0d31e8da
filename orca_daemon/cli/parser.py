"""This module defines and parses the command line."""

import argparse
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from orca_daemon import __version__

_SETTINGS = {
    "provider": (
        "NAME",
        "openai (or any chat-completions server), anthropic, openrouter, gemini, deepseek, groq, mistral, xai, "
        "responses, codex, local or raw",
    ),
    "profile": ("NAME", "a [profiles.NAME] of the config"),
    "model": ("NAME", "the model; for local, a GGUF file or a Hugging Face name"),
    "base_url": ("URL", "the server, such as http://localhost:8080/v1"),
    "reasoning_effort": ("LEVEL", "none, minimal, low, medium, high, xhigh or max"),
    "mode": (
        "MODE",
        "ask, edit (workspace writes pass), sandbox (so do confined commands), plan (read-only) "
        "or auto (nothing asks, nothing is confined)",
    ),
    "context_window": ("N", "the model's window, in tokens"),
    "max_turns": ("N", "model calls for one prompt (default 100)"),
}


def parse(arguments: list[str]) -> argparse.Namespace:
    """Parses the command line. The command is `chat` if none is given."""
    parser, first = _parser(), arguments[0] if arguments else "--"
    if " " in first and not first.startswith("-"):
        parser.error("to carry out a prompt, put `run` before it")
    if not first.startswith("--") or first in ("--help", "--version"):
        return parser.parse_args(arguments)
    options, rest = parser.parse_known_args(["chat", *arguments])
    if rest:
        advice = "" if rest[0].startswith("-") else ". A command goes first"
        parser.error(f"unrecognized arguments: {' '.join(rest)}{advice}")
    return options


def make_parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    for key, (placeholder, meaning) in _SETTINGS.items():
        shared.add_argument(f"--{key.replace('_', '-')}", metavar=placeholder, help=meaning)
    shared.add_argument(
        "--allow-host", action="append", metavar="HOST", help="let confined commands reach it; repeatable"
    )

    servers = argparse.ArgumentParser(add_help=False)
    servers.add_argument("--mcp-config", metavar="FILE", help='a {"mcpServers": {...}} file')

    stored = argparse.ArgumentParser(add_help=False)
    which = stored.add_mutually_exclusive_group()
    which.add_argument("--resume", metavar="ID", help="go on with this session")
    which.add_argument("--continue", dest="latest", action="store_true", help="go on with this folder's latest session")
    which.add_argument("--worktree", action="store_true", help="work in a copy of the project, until you apply it")
    stored.add_argument("--fork", action="store_true", help="go on in a copy of that session")

    parser = argparse.ArgumentParser(
        "orca-daemon",
        description="A coding agent that you can keep typing beside.",
        epilog="With no command it is the chat, with flags such as --model and --continue. See COMMAND --help.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"orca-daemon {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, meaning: str, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
        # An abbreviation that works today would break when a flag is added.
        return commands.add_parser(name, parents=parents, help=meaning, description=meaning, allow_abbrev=False)

    command("chat", "chat in the terminal; also what a bare orca-daemon does there", shared, servers, stored)
    for name, whom in {"serve": "an editor", "acp": "an Agent Client Protocol client"}.items():
        server = command(name, f"talk to {whom} over standard input and output", shared, servers)
        server.add_argument("--stdio", action="store_true", help="accepted because some editors pass it")
        if name == "serve":
            add = server.add_argument
            add("--shared", action="store_true", help="join the one daemon of all your windows, which outlives them")
            add("--session", metavar="ID", help="as --session=ID: join the daemon that has it open, of any version")
        else:
            server.add_argument("--set-up", action="store_true", help="choose a model in this terminal, and exit")

    run = command("run", "carry out one prompt in the current folder", shared, servers, stored)
    run.add_argument("prompt", nargs="?", default="", help="what is piped in is attached to it, or takes its place")
    run.add_argument("--no-input", action="store_true", help="leave a pipe or file on standard input unread")
    run.add_argument("--json", action="store_true", help="print one event per line")
    run.add_argument("--detach", action="store_true", help="print the session's id and return; the run goes on")
    run.add_argument("--output-schema", metavar="FILE", help="the answer must be JSON that fits this JSON Schema")
    run.add_argument("--ephemeral", action="store_true", help="keep no session, and so no undo")
    review = command("review", "review your branch or the uncommitted work, and print the findings", shared)
    review.add_argument(
        "base", nargs="?", default="", metavar="BASE", help="the branch that yours is to be merged into"
    )
    review.add_argument("--json", action="store_true", help="print one object with all findings")
    attach = command("attach", "chat in a session that is at work, or that needs you", shared, servers)
    attach.add_argument("id", nargs="?", metavar="ID", help="by default, the one that needs you most")
    stop = command("stop", "end the shared daemon, with its runs and background processes")
    stop.add_argument("id", nargs="?", metavar="ID", help="stop only the run and the processes of this session")
    doctor = command("doctor", "check the setup, and say how to fix each fault", shared, servers)
    doctor.add_argument(
        "--thorough", action="store_true", help="try the main jobs with a scripted model, and print a report to paste"
    )

    _add_worker(command("worker", "serve one session to a runner, over a link that it dials", shared, servers))
    _add_batch(command("batch", "run many tasks, each on its own copy of HEAD, and collect patches", shared, servers))

    command("models", "list the provider's models, with their windows and prices", shared)

    sessions = command("sessions", "list the sessions of the current folder and their copies, or act on one")
    action = sessions.add_mutually_exclusive_group()
    action.add_argument("--all", action="store_true", help="list those of every folder")
    action.add_argument("--export", metavar="ID", help="print it as Markdown")
    action.add_argument("--rename", nargs=2, metavar=("ID", "TITLE"))
    action.add_argument("--delete", nargs="+", metavar="ID")
    action.add_argument("--sizes", action="store_true", help="show what those of every folder take on the disk")
    action.add_argument("--prune", type=_positive, metavar="DAYS", help="delete those of every folder unused so long")
    action.add_argument("--diff", metavar="ID", help="print the work in its copy")
    action.add_argument("--apply", metavar="ID", help="merge that work into the project")
    action.add_argument("--branch", nargs=2, metavar=("ID", "NAME"), help="keep that work as a new branch")
    action.add_argument("--discard", nargs="+", metavar="ID", help="throw its copy away, with the work")

    grants = command("grants", "list or revoke the lasting permissions of the current folder")
    grants.add_argument("--all", action="store_true", help="those of every folder")
    action = grants.add_mutually_exclusive_group()
    action.add_argument("--revoke", nargs="+", metavar="ID")
    action.add_argument("--clear", action="store_true", help="revoke all that would be listed")

    memory = command("memory", "list or clear the notes that the agent has saved")
    memory.add_argument("--user", action="store_true", help="those for every project")
    action = memory.add_mutually_exclusive_group()
    action.add_argument("--forget", nargs="+", metavar="ID")
    action.add_argument("--clear", action="store_true", help="forget this folder's, or with --user, those")

    trust = command("trust", "let a folder's own config apply, and read-only commands run there unasked")
    trust.add_argument("folder", nargs="?", default=".")
    action = trust.add_mutually_exclusive_group()
    action.add_argument("--revoke", action="store_true")
    action.add_argument("--list", action="store_true", help="print every trusted folder")

    importing = command(
        "import", "add the permissions, hooks and servers of Claude Code, Codex and opencode to the config"
    )
    importing.add_argument("--yes", action="store_true", help="write the changes without a question")
    importing.set_defaults(module="import_settings")

    login = command("login", "store an API key, typed or piped in, in the system keyring")
    login.add_argument("provider", nargs="?", default="openai")
    login.add_argument("--remove", action="store_true")

    mcp = command("mcp", "start the MCP servers of the current folder, and show how each is doing", servers)
    mcp.add_argument("--login", metavar="NAME", help="log in to this server with a browser")

    command("completion", "print the script with which your shell completes these commands").add_argument(
        "shell", choices=("bash", "zsh", "fish", "tcsh", "powershell")
    )

    actions = command("plugin", "add, list or remove plugins").add_subparsers(dest="action", required=True)
    adding = actions.add_parser("add", help="install a plugin")
    adding.add_argument("source", help="the folder or git URL of a plugin or a marketplace")
    adding.add_argument(
        "names", nargs="*", default=(), metavar="NAME", help="which plugins of a marketplace to install"
    )
    actions.add_parser("list", help="list those that are installed")
    actions.add_parser("remove", help="remove one").add_argument("name")
    return parser


_parser = cache(make_parser)  # the shared daemon parses a command line for each client


def _add_worker(worker: argparse.ArgumentParser) -> None:
    add = worker.add_argument
    add("--connect", required=True, metavar="URL", help="the runner, as wss://HOST:PORT")
    add("--token-stdin", action="store_true", help="read the token from standard input, not ORCA_WORKER_TOKEN")
    add("--patience", type=_positive, default=60, metavar="SECONDS", help="exit after this long with no runner (60)")
    add("--insecure", action="store_true", help="allow a link without TLS beyond loopback")


def _add_batch(batch: argparse.ArgumentParser) -> None:
    add = batch.add_argument
    add("tasks", type=Path, metavar="TASKS.jsonl", help='a line for each: {"id": ..., "prompt": ..., "check": ...}')
    add("--out", type=Path, required=True, metavar="DIR", help="for ID.patch, ID.jsonl and summary.json")
    add("--jobs", type=_positive, metavar="N", help="workers at once (4; with ray, what the cluster has room for)")
    add("--timeout", type=_positive, default=1200, metavar="SECONDS", help="for a task, and again for its check (1200)")
    add("--start-timeout", type=_positive, metavar="SECONDS", help="for a worker to connect (300; with ray, a day)")
    add("--max-tokens", type=_positive, metavar="N", help="stop the batch once its tasks have used this many")
    add("--json", action="store_true", help="print a line for each task that ends, in place of the table")
    add = batch.add_argument_group("where workers run").add_argument
    add("--launcher", type=str.lower, choices=("local", "ray", "command", "e2b", "daytona"), default="local")
    add("--command", dest="template", metavar="TEMPLATE", help="starts a worker; {url} and {name} are filled in")
    add("--image", metavar="NAME", help="the E2B template or Daytona image")
    add("--listen", default="127.0.0.1:0", metavar="HOST:PORT", help="where the runner listens (loopback)")
    add("--url", help="what workers dial, where that is not the address of --listen")
    add("--tls-cert", metavar="FILE", help="the runner's certificate")
    add("--tls-key", metavar="FILE", help="its key")
    add("--tls-ca", type=Path, metavar="FILE", help="the authority that workers trust, if it is no public one")
    add("--insecure", action="store_true", help="allow links without TLS beyond loopback")


def _positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text) < 10**15):
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def as_arguments(given: Mapping[str, object]) -> list[str]:
    """Turns the result of `flags` back into command-line arguments, for starting another daemon."""
    pairs = ((key, each) for key, value in given.items() for each in (value if isinstance(value, tuple) else [value]))
    return [f"--{key.replace('_', '-')}={value}" for key, value in pairs]


def flags(options: argparse.Namespace, folder: str = "") -> dict[str, object]:
    """Returns the settings that were given on the command line. Paths start from `folder`, or the current folder."""
    given = {key: value for key in _SETTINGS if (value := getattr(options, key, None)) is not None}
    if hosts := getattr(options, "allow_host", None):
        given["allow_host"] = tuple(hosts)
    if (servers := getattr(options, "mcp_config", None)) is not None:
        given["mcp_config"] = os.path.abspath(os.path.join(folder, servers))
    return given
