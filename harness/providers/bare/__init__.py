"""This package runs models on engines that only complete text."""

from harness.providers.bare.backend import Backend, Finish
from harness.providers.bare.model import TemplateModel
from harness.providers.bare.template import ChatTemplate

__all__ = ["Backend", "ChatTemplate", "Finish", "TemplateModel"]
