"""This package finds keys and providers, and opens the model that the settings name."""
