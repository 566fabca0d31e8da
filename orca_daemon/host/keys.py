"""API keys: from the client, the environment or the system keyring, in that order."""

import asyncio
import os

from harness.kernel import RunError
from orca_daemon.host import home
from orca_daemon.host.stored import StoredFile

VARIABLES = {"openai": "OPENAI_API_KEY", "openrouter": "OPENROUTER_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}

OWNERS = {**{name: name for name in VARIABLES}, "responses": "openai"}
"""For each provider that takes a key, whose key that is."""

_SERVICE = "orca-daemon"


class Keys:
    def __init__(self) -> None:
        self.secrets = {key for name in VARIABLES.values() if (key := os.environ.get(name, "").strip())}
        """Every key that this process has seen."""
        self._given: dict[str, str] = {}
        self._from_keyring: dict[str, str] = {}
        # Opening the keyring is slow and may ask for a password, so it is done only for providers on this list.
        self._logins = StoredFile(home.state_folder() / "logins.json", "providers", lambda all: set(all or ()), sorted)

    def give(self, provider: str, key: str) -> None:
        """Holds it in memory only. An empty key takes the last one back."""
        self._given[OWNERS.get(provider, provider)] = key.strip()
        self.secrets.add(key.strip())

    async def get(self, provider: str, variable: str | None = None) -> str:
        """Empty if there is none. With `variable`, only that counts. Raises `RunError`."""
        if variable:
            self.secrets.add(key := os.environ.get(variable, "").strip())
            return key
        provider = OWNERS.get(provider, provider)
        key = self._given.get(provider) or os.environ.get(VARIABLES.get(provider, ""), "").strip()
        if not key and provider in self._logins.read():
            key = self._from_keyring.get(provider) or await asyncio.to_thread(_keyring, "get_password", provider) or ""
            self._from_keyring[provider] = key
            self.secrets.add(key)
        return key

    def log_in(self, provider: str, key: str) -> None:
        _keyring("set_password", provider, key)
        self._logins.update(lambda providers: providers | {provider})

    def log_out(self, provider: str) -> bool:
        """Returns whether there was a key."""
        if known := provider in self._logins.read():
            if _keyring("get_password", provider):
                _keyring("delete_password", provider)
            self._logins.update(lambda providers: providers - {provider})
        return known


def _keyring(action: str, provider: str, *key: str) -> str | None:
    import keyring

    try:
        result: str | None = getattr(keyring, action)(_SERVICE, provider, *key)
    except Exception as error:  # each backend has errors of its own
        message = f"The system keyring is not usable ({type(error).__name__}). Set {VARIABLES[provider]} instead."
        raise RunError(message, code="config") from None
    return result
