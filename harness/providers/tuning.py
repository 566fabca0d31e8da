"""This module defines the generation settings that most protocols have, although each protocol names them
differently.
"""

from collections.abc import Sequence
from typing import Any, Literal, get_args

from harness.kernel.frozen import frozen

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
USUAL_EFFORTS: tuple[Effort, ...] = "low", "medium", "high"


@frozen
class Tuning:
    """A tuning holds the settings for generation. A setting that is unset is left to the server, and a setting that the
    protocol lacks is not sent.
    """

    temperature: float | None = None
    max_output_tokens: int | None = None
    stop: tuple[str, ...] = ()
    reasoning_effort: Effort | None = None

    def fields(self, **names: str) -> dict[str, Any]:
        """Returns the settings that are set, as request fields. `names` maps each wanted setting to its wire name."""
        values = {wire: getattr(self, name) for name, wire in names.items()}
        return {wire: value for wire, value in values.items() if value not in (None, ())}


def nearest_effort(wanted: Effort | None, offered: Sequence[Effort]) -> Effort | None:
    """Returns the one of `offered` that is nearest to `wanted`, and the cheaper of two that are equally near. A wish
    for any reasoning at all gets "none" only if nothing else is offered.
    """
    if wanted is None:
        return None

    def distance(effort: Effort) -> tuple[bool, int, int]:
        rank = EFFORTS.index(effort)
        return effort == "none" and wanted != "none", abs(rank - EFFORTS.index(wanted)), rank

    return min(offered, key=distance, default=None)
