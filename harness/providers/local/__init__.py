"""This package runs a model in this process, on llama.cpp. It needs the `local` extra, which is imported on first
use.
"""

from harness.providers.local.model import LocalModel

__all__ = ["LocalModel"]
