"""This module defines the generation settings that most protocols have, although each protocol names them
differently.
"""

from typing import Any, Literal

from harness.kernel.frozen import frozen

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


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
