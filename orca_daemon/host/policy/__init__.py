"""Decides whether a call may run, and asks the user where the mode, the rules and the grants do not say."""
