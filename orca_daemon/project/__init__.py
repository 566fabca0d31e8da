"""This package holds what all the sessions in one folder share."""
