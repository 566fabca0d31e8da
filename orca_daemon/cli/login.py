"""`orca-daemon login` stores an API key in the system keyring, or removes it."""

import argparse
import getpass
import sys

from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.config.providers import KEY_OWNERS, PROVIDERS
from orca_daemon.models import keys


def main(options: argparse.Namespace, launch: Launch) -> int:
    provider = KEY_OWNERS.get(options.provider.lower(), options.provider)
    if provider not in KEY_OWNERS:
        raise UsageError(f"{provider!r} takes no key. These do: {', '.join(dict.fromkeys(KEY_OWNERS.values()))}.")
    if options.remove:
        print(
            f"Removed the key for {provider}."
            if keys.Keys(launch).log_out(provider)
            else f"No key is stored for {provider}."
        )
        return 0
    try:
        key = (getpass.getpass(f"API key for {provider}: ") if sys.stdin.isatty() else sys.stdin.read(10_000)).strip()
    except EOFError:
        key = ""
    if not (key and key.isascii() and key.isprintable()):
        raise UsageError("That is not a key. Nothing was stored.")
    keys.Keys(launch).log_in(provider, key)
    print(f"Stored the key for {provider} in the system keyring.")
    if launch.environment.variables.get(variable := PROVIDERS[provider].key_variable or ""):
        print(f"{variable} is set, and comes first.")
    return 0
