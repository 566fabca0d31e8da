"""This module gets and keeps the OAuth tokens for an MCP server, through the `mcp` package."""

import hashlib
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx2
from mcp.client import oauth

from harness import atomic
from harness.environment import Clock
from orca_daemon.mcp.definitions import McpDefinition, OAuth

OpenUrl = Callable[[str], Awaitable[object]]

_NAME = "Orca Daemon"
_ASSERTION_SECONDS = 300


async def auth_for(definition: McpDefinition, open_url: OpenUrl | None) -> httpx2.Auth:
    """Returns the OAuth authentication for requests to the server that `entry` describes.

    Pass `open_url` only if the user is present to log in. The login then starts at once if an earlier call lacked a
    scope, and otherwise when the server asks for it.
    """
    entry = definition.entry
    given, folder = entry.oauth or OAuth.model_construct(), definition.launch.folders.state / "mcp" / "oauth"
    store = oauth.FileOAuthStore(folder, encryption_key=None)
    client = None
    if given.client_id:
        issuer = given.issuer or await _issuer(oauth.OAuthApp(_NAME, store=store), entry.url)
        signer = (
            partial(_assertion, definition.launch.environment.clock, given.client_id, given.private_key_file)
            if given.private_key_file
            else None
        )
        client = oauth.RegisteredClient(
            issuer=issuer, client_id=given.client_id, client_secret=given.client_secret, assertion_provider=signer
        )
    is_unattended = given.grant == "client_credentials"
    settings = oauth.ServerSettings(
        client=client,
        scopes=given.scopes or (() if is_unattended else None),
        grant=oauth.client_credentials if is_unattended else None,
        redirect_uri=given.redirect_uri
        or (f"http://localhost:{given.callback_port}/callback" if given.callback_port else None),
        allow_fixed_redirect_uri=entry.oauth is not None,
    )
    log_in = partial(oauth.authorize_in_browser, open_url=open_url) if open_url else None
    app = oauth.OAuthApp(
        _NAME,
        store=store,
        authorization_handler=log_in,
        client_metadata_url=given.client_metadata_url,
        server_settings={entry.url: settings},
    )
    auth = app.auth(entry.url, user_id="local")
    if log_in and (path := _challenge_path(definition)).exists():
        with suppress(ValueError):
            await log_in(auth, oauth.Challenge.model_validate_json(path.read_bytes()))
        path.unlink(missing_ok=True)
    return auth


def remember_lack(definition: McpDefinition, error: oauth.AuthorizationRequiredError) -> None:
    """Stores on disk which scopes a call lacked, since the next login may happen in another process."""
    if error.challenge and error.challenge.params.get("error") == "insufficient_scope":
        with suppress(OSError):
            (path := _challenge_path(definition)).parent.mkdir(0o700, parents=True, exist_ok=True)
            atomic.write(path, error.challenge.model_dump_json().encode())


async def _issuer(app: oauth.OAuthApp, url: str) -> str:
    """Returns the issuer that the MCP server at `url` names.

    If the config gives the issuer instead, the client's secret cannot be sent to any other issuer.
    """
    return str((await app.auth(url, user_id="local").discover()).authorization_server.issuer)


async def _assertion(clock: Clock, client_id: str, key_file: str, audience: str) -> str:
    import jwt
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    key, now = Path(key_file).read_bytes(), int(clock.now())
    algorithm = "ES256" if isinstance(load_pem_private_key(key, None), EllipticCurvePrivateKey) else "RS256"
    claims = {"iss": client_id, "sub": client_id, "aud": audience, "iat": now, "exp": now + _ASSERTION_SECONDS}
    return jwt.encode({**claims, "jti": os.urandom(16).hex()}, key, algorithm)


def _challenge_path(definition: McpDefinition) -> Path:
    return (
        definition.launch.folders.state
        / "mcp"
        / "scopes"
        / f"{hashlib.sha256(definition.entry.url.encode()).hexdigest()[:32]}.json"
    )
