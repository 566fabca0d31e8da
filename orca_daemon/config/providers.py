"""This module lists the providers that a user can name, how each is shown, and where its key and address come from."""

from typing import Literal
from urllib.parse import urlsplit

from harness.kernel.frozen import frozen
from harness.providers.services import SERVICES


@frozen
class Provider:
    name: str
    description: str
    protocol: Literal["chat", "openrouter", "responses", "anthropic", "codex", "raw", "local"] = "chat"
    base_url: str | None = None
    """This is the provider's default address."""
    service: str | None = None
    """This names the entry of `SERVICES` whose rules hold at any address. If it is None, the address picks the
    entry.
    """
    asks_base_url: bool = False
    """This is true if people commonly point the provider at another address."""
    key_variable: str | None = None
    other_key_variable: str | None = None
    token_variable: str | None = None
    """This variable holds a key that is sent as a bearer token, in place of the protocol's own header."""
    shares_key_with: str | None = None
    base_url_variable: str | None = None
    headers_variable: str | None = None
    """This variable holds extra headers, with one `Name: value` on each line."""
    model_prefixes: tuple[str, ...] = ()
    """The names of the provider's own models start with one of these prefixes."""
    is_first_choice: bool = False
    """This is true if the provider's usual key is enough to pick it ahead of a server on this machine."""
    extra: str | None = None
    """This is the extra of the orca-daemon distribution that must be installed for the provider."""


def _hosted(service: str, name: str, about: str, variable: str, *prefixes: str, other: str | None = None) -> Provider:
    return Provider(
        name,
        about,
        base_url=SERVICES[service].base_url,
        service=service,
        key_variable=variable,
        other_key_variable=other,
        model_prefixes=prefixes,
    )


PROVIDERS = {
    "openai": Provider(
        "OpenAI or compatible",
        "OpenAI, or any chat-completions server: Ollama, LM Studio, llama.cpp, vLLM",
        base_url=SERVICES["openai"].base_url,
        asks_base_url=True,
        key_variable="OPENAI_API_KEY",
        base_url_variable="OPENAI_BASE_URL",
        is_first_choice=True,
    ),
    "anthropic": Provider(
        "Anthropic",
        "Claude, with an API key",
        "anthropic",
        SERVICES["anthropic"].base_url,
        key_variable="ANTHROPIC_API_KEY",
        token_variable="ANTHROPIC_AUTH_TOKEN",
        base_url_variable="ANTHROPIC_BASE_URL",
        headers_variable="ANTHROPIC_CUSTOM_HEADERS",
        model_prefixes=("claude",),
        is_first_choice=True,
    ),
    "openrouter": Provider(
        "OpenRouter",
        "Many makers' models behind one key",
        "openrouter",
        SERVICES["openrouter"].base_url,
        key_variable="OPENROUTER_API_KEY",
        is_first_choice=True,
    ),
    "gemini": _hosted("gemini", "Gemini", "Google's models", "GEMINI_API_KEY", "gemini", other="GOOGLE_API_KEY"),
    "deepseek": _hosted("deepseek", "DeepSeek", "DeepSeek's own service", "DEEPSEEK_API_KEY", "deepseek"),
    "groq": _hosted("groq", "Groq", "Open models, served fast", "GROQ_API_KEY"),
    "mistral": _hosted("mistral", "Mistral", "Mistral's models", "MISTRAL_API_KEY", "mistral", "devstral", "codestral"),
    "xai": _hosted("xai", "xAI", "Grok", "XAI_API_KEY", "grok"),
    "responses": Provider(
        "OpenAI Responses",
        "The Responses protocol, at OpenAI, Azure or a gateway",
        "responses",
        SERVICES["openai"].base_url,
        asks_base_url=True,
        key_variable="OPENAI_API_KEY",
        shares_key_with="openai",
        base_url_variable="OPENAI_BASE_URL",
    ),
    "codex": Provider("Codex", "A ChatGPT plan, with the login of your Codex CLI", "codex", SERVICES["codex"].base_url),
    "raw": Provider(
        "Bare llama.cpp",
        "Its /completion, with the chat template applied here",
        "raw",
        "http://127.0.0.1:8080",
        asks_base_url=True,
    ),
    "local": Provider("Local model", "An open model on this machine, with no account", "local", extra="local"),
}

KEY_OWNERS = {name: each.shares_key_with or name for name, each in PROVIDERS.items() if each.key_variable}
"""This maps each provider that takes a key to the provider that the key is stored under, usually itself."""

KEY_VARIABLES = frozenset(
    name
    for each in PROVIDERS.values()
    for name in (each.key_variable, each.other_key_variable, each.token_variable)
    if name
)

LOCAL_SERVERS = {
    "http://127.0.0.1:11434/v1": "Ollama",
    "http://127.0.0.1:1234/v1": "LM Studio",
    "http://127.0.0.1:8080/v1": "llama.cpp",
}
"""These addresses are tried when nothing names a provider and no first-choice provider has its usual key."""


def address_of(provider: str, base_url: str | None) -> str:
    return base_url or (PROVIDERS[provider].base_url if provider in PROVIDERS else None) or ""


def origin_of(provider: str, base_url: str | None) -> str:
    """Returns the scheme, host and port of the provider's address. A key belongs to one such origin."""
    parts = urlsplit(address_of(provider, base_url))
    return f"{parts.scheme}://{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}"
