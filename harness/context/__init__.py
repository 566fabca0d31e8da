"""Decides what the model is sent."""

from harness.context.prompt import system_prompt

__all__ = ["system_prompt"]
