"""This module builds the extra headers of a model's requests."""

import re
from collections.abc import Iterator, Mapping

from harness.environment import Environment
from harness.kernel import RunError
from harness.providers.http import KEY
from orca_daemon.config.providers import PROVIDERS, origin_of
from orca_daemon.config.schema import Profile
from orca_daemon.models.keys import Key

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_OF_A_SECRET = re.compile(r"(?i)auth|key|token|secret|cookie")


def headers_for(settings: Profile, key: Key, environment: Environment) -> dict[str, str]:
    """Returns the extra headers for requests, with `${NAME}` filled in from the environment. Raises `RunError`."""
    headers = {"Authorization": f"Bearer {KEY}"} if key.is_bearer_token else {}
    headers |= _from_variable(settings, environment)
    for name, value in settings.headers.items():
        if missing := [each for each in _VARIABLE.findall(value) if not environment.get(each).strip()]:
            raise RunError(f"headers.{name} needs the variable {missing[0]}, which is empty.", code="config")
        headers = {known: text for known, text in headers.items() if known.lower() != name.lower()}
        headers[name] = _expanded(value, environment)
    for name, value in headers.items():
        if not (name + value).isascii() or not (name + value).isprintable():
            raise RunError(f"The header {name!r} holds a character that cannot be sent.", code="config")
    return headers


def secrets_in(headers: Mapping[str, str], environment: Environment) -> Iterator[str]:
    """Yields the secret in each header whose name marks it as a credential."""
    for name, value in headers.items():
        if _OF_A_SECRET.search(name) and KEY not in value:
            yield _expanded(value, environment).rpartition(" ")[2]


def _expanded(value: str, environment: Environment) -> str:
    return _VARIABLE.sub(lambda found: environment.get(found[1]).strip(), value).strip()


def _from_variable(settings: Profile, environment: Environment) -> dict[str, str]:
    """Returns the headers in the provider's variable, such as ANTHROPIC_CUSTOM_HEADERS.

    They are meant for the address that the provider's own tools use, so any other address gets none.
    """
    about = PROVIDERS.get(settings.provider)
    if not about or not about.headers_variable:
        return {}
    theirs = environment.variables.get(about.base_url_variable or "")
    if origin_of(settings.provider, settings.base_url) != origin_of(settings.provider, theirs):
        return {}
    lines = (line.partition(":") for line in environment.get(about.headers_variable).split("\n"))
    return {name.strip(): value.strip() for name, colon, value in lines if colon}
