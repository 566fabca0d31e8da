"""This module gives a chat the mode `sandbox` if none was chosen, wherever that is safe."""

from dataclasses import replace

from orca_daemon.config import Config
from orca_daemon.project.programs import Programs


def depends_on_tracing(config: Config) -> bool:
    """Returns whether a chat's mode depends on whether its commands can be confined and traced."""
    settings = config.settings
    return config.is_trusted and settings.trace_commands and "mode" not in settings.model_fields_set


def for_chat(config: Config, programs: Programs) -> Config:
    """Returns `config` with a chat's default mode, as far as `Programs.test_tracing` has found it out."""
    if not (depends_on_tracing(config) and programs.can_trace):
        return config
    settings = config.settings.model_copy(update={"mode": "sandbox"})
    settings.model_fields_set.discard("mode")
    return replace(config, settings=settings)
