"""This module finds the API key for an address, and knows every key that must be kept out of output."""

import asyncio
from collections.abc import Iterable
from dataclasses import field

from harness.kernel import RunError
from harness.kernel.frozen import frozen
from harness.workspace.text.secrets import Secrets
from orca_daemon.common.launch import Launch
from orca_daemon.config.providers import KEY_OWNERS, KEY_VARIABLES, PROVIDERS, origin_of
from orca_daemon.config.schema import Profile
from orca_daemon.config.state_file import StoredFile

_SERVICE = "orca-daemon"


@frozen
class Key:
    value: str = field(default="", repr=False)
    source: str = ""
    """This says where the key came from, in words for the user."""
    is_bearer_token: bool = False


@frozen
class KnownKeys:
    """These are what a daemon keeps out of all output and away from all commands, whichever client it came from."""

    secrets: set[str] = field(default_factory=set, repr=False)
    variables: set[str] = field(default_factory=set)
    """These environment variables hold keys."""
    passwords: dict[str, str] = field(default_factory=dict, repr=False)
    """This maps each text that gives away another of the user's secrets to what is shown in its place. Commands that
    are not confined still get those.
    """

    def masking(self) -> Secrets:
        return Secrets(self.secrets, self.passwords)


class Keys:
    def __init__(self, launch: Launch, known: KnownKeys | None = None) -> None:
        known = known or KnownKeys()
        self._environment = launch.environment
        self.secrets = known.secrets
        self.variables = known.variables
        self.hide_variables(KEY_VARIABLES)
        self._given: dict[tuple[str, str | None], str] = {}
        self._from_keyring: dict[str, str] = {}
        # Opening the keyring is slow and may ask for a password, so it is done only for providers on this list.
        self._logins = StoredFile(launch.folders.state / "logins.json", "providers", lambda all: set(all or ()), sorted)

    def hide_variables(self, names: Iterable[str]) -> None:
        self.variables.update(names)
        self.secrets.update(filter(None, map(self._variable, self.variables)))

    def give(self, provider: str, key: str, base_url: str | None = None) -> None:
        """Holds a client's key in memory, for one address. An empty `key` withdraws the key that was given before.

        An empty `base_url` means the provider's own address. If it is None, the key belongs to the next address that
        needs one.
        """
        owner = KEY_OWNERS.get(provider, provider)
        if base_url is None and not key.strip():
            self._given = {place: value for place, value in self._given.items() if place[0] != owner}
            return
        self._given[owner, None if base_url is None else origin_of(provider, base_url)] = key.strip()
        self.secrets.add(key.strip())

    async def for_request(self, settings: Profile) -> Key:
        """Returns the key to send with these settings. Its value is empty if they have a `key_command`.

        Raises `RunError`.
        """
        owner = KEY_OWNERS.get(settings.provider, settings.provider)
        if (owner, None) in self._given:
            self._given[owner, origin_of(settings.provider, settings.base_url)] = self._given.pop((owner, None))
        return await self.find(settings) if settings.send_key else Key()

    async def find(self, settings: Profile) -> Key:
        """Looks up the key: in `key_variable` alone if set, or else from the client, the environment or the keyring."""
        if settings.key_command:
            return Key(source="key_command")
        if settings.key_variable:
            self.hide_variables([settings.key_variable])
            return Key(self._variable(settings.key_variable), settings.key_variable)
        owner = KEY_OWNERS.get(settings.provider, settings.provider)
        places = (owner, None), (owner, origin_of(settings.provider, settings.base_url))
        if given := next(filter(None, map(self._given.get, places)), None):
            return Key(given, "the key that was entered for this address")
        if about := PROVIDERS.get(owner):
            for name in filter(None, (about.key_variable, about.other_key_variable, about.token_variable)):
                if value := self._variable(name):
                    return Key(value, name, name == about.token_variable)
        if owner in self._logins.read():
            key = self._from_keyring.get(owner) or await asyncio.to_thread(_keyring, "get_password", owner) or ""
            self._from_keyring[owner] = key
            self.secrets.add(key)
            return Key(key, f"the key from `orca-daemon login {owner}`" if key else "")
        return Key()

    def log_in(self, provider: str, key: str) -> None:
        _keyring("set_password", provider, key)
        self._logins.update(lambda providers: providers | {provider})

    def log_out(self, provider: str) -> bool:
        """Removes the provider's key from the keyring, and returns whether there was one."""
        if known := provider in self._logins.read():
            if _keyring("get_password", provider):
                _keyring("delete_password", provider)
            self._logins.update(lambda providers: providers - {provider})
        return known

    def _variable(self, name: str) -> str:
        return self._environment.get(name).strip()


def _keyring(action: str, provider: str, *key: str) -> str | None:
    import keyring

    try:
        result: str | None = getattr(keyring, action)(_SERVICE, provider, *key)
    except Exception as error:  # each backend has errors of its own
        advice = f"Set {PROVIDERS[provider].key_variable} instead."
        raise RunError(f"The system keyring is not usable ({type(error).__name__}). {advice}", code="config") from None
    return result
