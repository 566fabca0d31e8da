"""This package asks language servers about code, whether the editor runs them or the daemon starts them."""
