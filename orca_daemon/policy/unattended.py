"""This module says what would pass, to the model and to the user, when a call is denied because nobody can be asked."""

from collections.abc import Sequence
from dataclasses import replace

from harness.kernel.messages import Denial
from harness.workspace.processes.confinement import Access
from orca_daemon.config.schema import Mode
from orca_daemon.policy.approval import NOBODY_TO_ASK, UNASKED, Question
from orca_daemon.policy.permissions import Permissions
from orca_daemon.policy.requirements import Requirement

_MAX_LISTED = 20


def denial(needs: Sequence[Requirement], access: Access | None, permissions: Permissions) -> Denial:
    if all(need.kind == "read" and not need.is_special for need in needs):
        advice = "That path is outside the project. Use grep to search the project."
    elif access == "network":
        advice = f"Without `access`, a command runs unasked, and reaches {reachable(permissions)}."
    elif access == "full":
        advice = "Without `access`, a command runs unasked, in the sandbox."
    else:
        advice = f"What passes: {allowed_unasked(permissions)}."
    return replace(NOBODY_TO_ASK.denial, for_model=f"{NOBODY_TO_ASK.denial.for_model} {advice}")


def warning(question: Question, needs: Sequence[Requirement], mode: Mode) -> str:
    if mode == "sandbox" and question.access == "network":
        way = "Name its hosts with --allow-host, or pass --mode auto"
    elif mode == "sandbox" and question.access == "full":
        way = "To let it commit, pass --worktree; to let it out of the sandbox, pass --mode auto"
    elif all(need.passes == "edit" for need in needs):
        way = "Pass --mode edit or --mode sandbox, or add an allow rule"
    elif mode != "sandbox" and all(need.kind == "command" for need in needs):
        way = "Pass --mode sandbox, or add an allow rule"
    else:
        way = "Add an allow rule, or pass --mode auto"
    return f"{UNASKED}: {question.title}. {way}."


def reachable(permissions: Permissions) -> str:
    """Returns in words the hosts that confined commands reach without a question."""
    granted = (each.subject for each in permissions.granted() if each.kind == "connection")
    return _listed([*permissions.config().settings.sandbox.hosts, *granted]) or "no host"


def allowed_unasked(permissions: Permissions) -> str:
    """Returns in words what the model may do without a question."""
    config = permissions.config()
    mode, allowed = config.settings.mode, config.settings.allow
    found = ["reading the project" if mode in ("ask", "plan") else "reading and editing the project"]
    if mode == "sandbox":
        found.append("commands in the sandbox")
    else:
        found += ["commands that only look"] if config.is_trusted else []
        found += (f"`{each}`" for each in allowed.commands)
    found += (f"writing {each}" for each in allowed.write)
    found += (f"fetching from {each}" for each in allowed.hosts)
    grants = (each for each in permissions.granted() if each.kind != "connection")
    found += (str(each) for each in grants if mode != "sandbox" or each.access or each.kind not in ("command", "exact"))
    return _listed(found, "; ")


def _listed(items: Sequence[str], separator: str = ", ") -> str:
    unique = [each[:200] for each in dict.fromkeys(items)]
    more = [f"and {len(unique) - _MAX_LISTED} more"] if len(unique) > _MAX_LISTED else []
    return separator.join([*unique[:_MAX_LISTED], *more])
