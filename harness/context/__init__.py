"""This package decides what is sent to the model."""

from harness.context.budget import ContextBudget
from harness.context.prompt import system_prompt

__all__ = ["ContextBudget", "system_prompt"]
