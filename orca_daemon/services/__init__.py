"""This package holds what all the projects and sessions of one client share."""
