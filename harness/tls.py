"""This module decides which certificate authorities HTTPS requests trust."""

import os
import ssl

BUNDLE_VARIABLES = "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"


def named_bundle() -> str | None:
    return next(filter(None, map(os.environ.get, BUNDLE_VARIABLES)), None)


def client_context() -> ssl.SSLContext:
    """Returns a TLS context that trusts the certificate file named in one of `BUNDLE_VARIABLES`, or else the system's
    store. Raises `OSError` if the file cannot be loaded.
    """
    if bundle := named_bundle():
        return ssl.create_default_context(cafile=bundle)
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
