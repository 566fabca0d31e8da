"""This package decides what is sent to the model."""

from harness.context.budget import ContextBudget

__all__ = ["ContextBudget"]
