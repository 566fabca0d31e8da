"""These extensions hook into the agent loop to add events, retries, policy, truncation and usage counts."""

from harness.extensions.event_stream import EventStream
from harness.extensions.policy import ToolPolicy
from harness.extensions.repetition import RepetitionGuard
from harness.extensions.retry import ModelRetry, ToolRetry
from harness.extensions.truncation import Truncation
from harness.extensions.unfinished_answers import UnfinishedAnswers
from harness.extensions.usage import UsageMeter

__all__ = [
    "EventStream",
    "ModelRetry",
    "RepetitionGuard",
    "ToolPolicy",
    "ToolRetry",
    "Truncation",
    "UnfinishedAnswers",
    "UsageMeter",
]
