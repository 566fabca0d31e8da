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
    base_url_variable: str | None = None
    extra: str | None = None
    """The extra of this distribution that it needs."""


PROVIDERS = {
    "openai": Provider(
        "OpenAI or compatible",
        "OpenAI, or any chat-completions server: Ollama, LM Studio, llama.cpp, vLLM",
        "https://api.openai.com/v1",
        asks_base_url=True,
        key_variable="OPENAI_API_KEY",
        base_url_variable="OPENAI_BASE_URL",
    ),
    "anthropic": Provider(
        "Anthropic",
        "Claude, with an API key",
        "https://api.anthropic.com/v1",
        key_variable="ANTHROPIC_API_KEY",
        base_url_variable="ANTHROPIC_BASE_URL",
    ),
    "openrouter": Provider(
        "OpenRouter",
        "Many makers' models behind one key",
        "https://openrouter.ai/api/v1",
        key_variable="OPENROUTER_API_KEY",
    ),
    "responses": Provider(
        "OpenAI Responses",
        "OpenAI's reasoning models, which keep their reasoning between turns",
        "https://api.openai.com/v1",
        asks_base_url=True,
        key_variable="OPENAI_API_KEY",
        base_url_variable="OPENAI_BASE_URL",
    ),
    "codex": Provider(
        "Codex", "A ChatGPT plan, with the login of your Codex CLI", "https://chatgpt.com/backend-api/codex"
    ),
    "raw": Provider(
        "Bare llama.cpp",
        "Its /completion, with the chat template applied here",
        "http://127.0.0.1:8080",
        asks_base_url=True,
    ),
    "local": Provider("Local model", "Runs on this machine with no account, from a tiny starter up", extra="local"),
}

LOCAL_SERVERS = {
    "http://127.0.0.1:11434/v1": "Ollama",
    "http://127.0.0.1:1234/v1": "LM Studio",
    "http://127.0.0.1:8080/v1": "llama.cpp",
}
"""Where to look when nothing names a provider and there is no key."""
