"""This package runs models on engines that only complete text."""

from harness.providers.bare.backend import Backend, Finish
from harness.providers.bare.llama_server import LlamaServer
from harness.providers.bare.model import TemplateModel
from harness.providers.bare.template import BUILT_IN, ChatTemplate

__all__ = ["BUILT_IN", "Backend", "ChatTemplate", "Finish", "LlamaServer", "TemplateModel"]
