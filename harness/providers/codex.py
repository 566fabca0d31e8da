"""This module uses the Responses protocol on a ChatGPT plan, with the login that the Codex CLI has stored."""

import json
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import field
from pathlib import Path

from harness.environment import Environment
from harness.kernel import Delta, Json, ModelError, Request
from harness.kernel.frozen import frozen
from harness.providers.catalogue import ModelInfo, at, read_models
from harness.providers.http_model import Ended
from harness.providers.responses import Responses
from harness.providers.services import SERVICES
from harness.providers.terms import Terms
from harness.providers.tuning import Tuning

_CLIENT_VERSION = "1.0.0"  # the request for the list of models must name a version
_KEY_NAME = "the Codex login: starting `codex` renews it, and `codex login` replaces it"


@frozen
class Login:
    account: str
    token: str = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)


class Codex(Responses):
    """This model runs on a ChatGPT plan, and uses the login of the Codex CLI.

    The login is read again for each request, and is never written or renewed. A refresh token works only once, so using
    it would log the Codex CLI out.

    `home` is the CLI's folder. `on_secret` is called with each token, so that the caller can keep the token out of its
    output. The service takes no temperature, output limit or stop strings.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str = SERVICES["codex"].base_url,
        home: Path | None = None,
        tuning: Tuning = Tuning(),
        options: Json | None = None,
        on_secret: Callable[[str], object] = lambda secret: None,
        headers: Mapping[str, str] | None = None,
        environment: Environment | None = None,
    ) -> None:
        tuning = Tuning(reasoning_effort=tuning.reasoning_effort)
        super().__init__(
            model,
            base_url=base_url,
            tuning=tuning,
            options=options,
            key_name=_KEY_NAME,
            headers=headers,
            service="codex",
            environment=environment,
        )
        self._home = home or login_folder(environment or Environment.of_process())
        self._on_secret = on_secret
        self._windows: dict[str, int | None] | None = None

    async def list_models(self) -> list[ModelInfo]:
        self._log_in()
        listed = at(await self._endpoint.page("models", client_version=_CLIENT_VERSION), "models")
        shown = [each for each in listed if at(each, "visibility") != "hide"] if isinstance(listed, list) else []
        return read_models([{**each, "id": each["slug"]} for each in shown if at(each, "slug")])

    async def window_tokens(self) -> int | None:
        if self._windows is None:
            try:
                self._windows = {each.id: each.window_tokens for each in await self.list_models()}
            except ModelError:
                self._windows = {}
        return self._windows.get(self._model)

    async def _turn(self, request: Request, terms: Terms, origin: str) -> AsyncGenerator[Delta | Ended, None]:
        self._log_in()
        async with aclosing(super()._turn(request, terms, origin)) as items:
            async for item in items:
                yield item

    def _log_in(self) -> None:
        login = read_login(self._home)
        for secret in login.secrets:
            self._on_secret(secret)
        self._endpoint.set_headers({"Authorization": f"Bearer {login.token}", "chatgpt-account-id": login.account})


def login_folder(environment: Environment) -> Path:
    """Returns the folder in which the Codex CLI keeps its login."""
    return Path(environment.expand_home(environment.get("CODEX_HOME") or "~/.codex"))


def read_login(home: Path) -> Login:
    """Reads the ChatGPT login that the Codex CLI has stored in the folder `home`.
    Raises `ModelError` if there is no usable login.
    """
    file = home / "auth.json"
    try:
        tokens = at(json.loads(file.read_text("utf-8-sig")), "tokens")
    except FileNotFoundError:
        advice = 'Run `codex login`, with cli_auth_credentials_store = "file" if Codex uses the keyring.'
        raise ModelError(f"There is no Codex login at {file}. {advice}", code="auth") from None
    except (OSError, ValueError, RecursionError) as error:  # the CLI may be writing it just now
        message = f"Cannot read the Codex login at {file} ({type(error).__name__}). Run `codex login`."
        raise ModelError(message, code="auth", transient=True) from None
    account, token = at(tokens, "account_id"), at(tokens, "access_token")
    if not all(
        isinstance(each, str) and each.isascii() and each.isprintable() and each.strip() for each in (account, token)
    ):
        advice = "Run `codex login` and sign in with ChatGPT, or for an API key, use the provider responses."
        raise ModelError(f"{file} holds no ChatGPT login. {advice}", code="auth")
    secrets = tuple(value for name, value in tokens.items() if name.endswith("_token") and isinstance(value, str))
    return Login(account.strip(), token.strip(), secrets)
