"""This module suggests open models that suit the machine's memory. Each model is in its maker's own GGUF repository."""

from harness.kernel.frozen import frozen
from harness.providers.local.names import HubName


@frozen
class Suggestion:
    name: HubName
    title: str
    download_gb: float
    memory_gb: int
    """This is the least memory that a machine needs to run the model with `window_tokens`, beside an editor and a
    browser.
    """
    window_tokens: int


# Best first. They are trained for coding with tools, and are under the Apache 2.0 licence.
SUGGESTIONS = (
    Suggestion(HubName("Qwen/Qwen3-Coder-Next-GGUF", "Q4_K_M"), "Qwen3-Coder-Next", 48.4, 64, 65_536),
    Suggestion(HubName("ibm-granite/granite-4.2-30b-GGUF", "Q4_K_M"), "Granite 4.2 30B", 17.7, 32, 32_768),
    Suggestion(HubName("ibm-granite/granite-4.2-8b-GGUF", "Q4_K_M"), "Granite 4.2 8B", 5.3, 16, 32_768),
    Suggestion(HubName("ibm-granite/granite-4.2-3b-GGUF", "Q4_K_M"), "Granite 4.2 3B", 2.2, 8, 16_384),
)

_REPORTED_SHARE = 0.9  # a system reports less memory than the machine was sold with


def fitting(memory_bytes: int) -> list[Suggestion]:
    """Returns the suggestions that a machine with `memory_bytes` can run, best first."""
    return [each for each in SUGGESTIONS if each.memory_gb * _REPORTED_SHARE <= memory_bytes / 2**30]
