"""What the host and its clients need to know about each provider, without importing any."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    description: str
    base_url: str | None = None
    """Where it is unless the settings say otherwise."""
    asks_base_url: bool = False
    """Whether people commonly point it somewhere else."""
    key_variable: str | None = None
    extra: str | None = None
    """The extra of this distribution that it needs."""


PROVIDERS = {
    "openai": Provider(
        "OpenAI or compatible",
        "OpenAI, or any chat-completions server: Ollama, LM Studio, llama.cpp, vLLM",
        "https://api.openai.com/v1",
        asks_base_url=True,
        key_variable="OPENAI_API_KEY",
    ),
    "local": Provider("Local model", "Runs on this machine with no account, from a tiny starter up", extra="local"),
}
