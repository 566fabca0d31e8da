"""This package tries the installed product from outside, with a scripted model, for `orca-daemon doctor --thorough`."""
