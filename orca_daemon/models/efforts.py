"""This module lists the reasoning efforts that a user can choose for a session."""

from orca_daemon.common.errors import UsageError

DEFAULT = "default"

EFFORTS = {
    DEFAULT: "As in your settings, or else what is usual for the model",
    "none": "No reasoning, where the model allows that",
    "minimal": "The least reasoning",
    "low": "Quick and cheap",
    "medium": "A balance of speed and care",
    "high": "For hard problems",
    "xhigh": "Slower and dearer than high",
    "max": "All that the model has",
}


def listed() -> list[dict[str, str]]:
    return [{"id": name, "description": description} for name, description in EFFORTS.items()]


def as_change(name: str) -> dict[str, object]:
    """Returns the change to a session's settings that chooses the effort `name`. Raises `UsageError`."""
    if (name := name.lower()) not in EFFORTS:
        raise UsageError(f"The efforts are {', '.join(EFFORTS)}.")
    return {"reasoning_effort": None if name == DEFAULT else name}
