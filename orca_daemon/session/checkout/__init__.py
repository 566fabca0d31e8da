"""This package holds the parts of a session that belong to the checkout in which it works."""
