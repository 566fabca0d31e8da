"""This module says which certificates a request trusts and which proxy it takes, going by the client's variables."""

import ssl
import urllib.parse
import urllib.request

from harness.environment import Environment

BUNDLE_VARIABLES = "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"
LOOPBACK = "localhost", "127.0.0.1", "::1"


def named_bundle(environment: Environment) -> str | None:
    return next(filter(None, map(environment.get, BUNDLE_VARIABLES)), None)


def tls_context(environment: Environment) -> ssl.SSLContext:
    """Returns a context that trusts the file that a variable names, or else the system's store.

    Raises `OSError` if that file cannot be used.
    """
    if bundle := named_bundle(environment):
        return ssl.create_default_context(cafile=bundle)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def proxy_for(scheme: str, host_and_port: str, environment: Environment) -> str | None:
    """Returns the address of the proxy for a request, or None if the request goes directly.

    The usual variables decide, and a name in lower case wins. Without any, the settings of macOS or Windows do. A
    request to this machine always goes directly, since a proxy could not reach it.
    """
    if urllib.parse.urlsplit(f"//{host_and_port}").hostname in LOOPBACK:
        return None
    pairs = ((name.lower(), value) for name, value in sorted(environment.variables.items()))
    proxies = {name.removesuffix("_proxy"): value for name, value in pairs if name.endswith("_proxy") and value}
    if not proxies and not urllib.request.getproxies_environment():
        proxies = urllib.request.getproxies()
    address = proxies.get(scheme) or proxies.get("all")
    if not address or urllib.request.proxy_bypass_environment(host_and_port, proxies):  # type: ignore[attr-defined]
        return None
    return address if "://" in address else f"http://{address}"
