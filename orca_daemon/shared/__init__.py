"""This package is the process of the shared daemon, which serves all of a user's windows and outlives them."""
