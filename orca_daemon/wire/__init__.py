"""This package turns values into what travels to and from a client: messages, events, positions and URIs."""
