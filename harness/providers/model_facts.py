"""This module holds what is known of each service's models without asking the service, as data.

A table maps a pattern for a model's name to its facts, and the first pattern that matches applies. The sources are
those of `services.py`. A fact that is out of date costs one refused request, from which `terms.py` learns.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from harness.kernel.frozen import frozen
from harness.providers.tuning import EFFORTS, USUAL_EFFORTS, Effort


@frozen
class ModelFacts:
    """This describes how one model reasons. The defaults suit an unknown model, which is sent only what the user
    sets.
    """

    reasons: bool = False
    """This is true if the model is known to reason, so that its reasoning is asked for by default."""
    efforts: tuple[Effort, ...] = EFFORTS
    """The model takes these efforts. If there are none, it is sent no field about reasoning."""
    default_effort: Effort | None = None
    """This effort is sent if the user sets none, to a model that would not reason otherwise."""
    takes_budget: bool = False
    """This is true if the model takes a number of tokens to think in, in place of an effort's name."""
    window_tokens: int | None = None
    """This window is used if genai-prices has none."""


FactsByName = Mapping[str, ModelFacts]

NO_REASONING = ModelFacts(efforts=())


def facts_of(model: str, table: FactsByName) -> ModelFacts:
    return next((facts for pattern, facts in table.items() if re.search(pattern, model.lower())), ModelFacts())


def _reasons(*efforts: Effort, default: Effort | None = None, window: int | None = None) -> ModelFacts:
    return ModelFacts(True, efforts, default, window_tokens=window)


_BY_BUDGET = ModelFacts(True, default_effort="medium", takes_budget=True)
_GEMINI_WINDOW = 1_048_576

# pydantic-ai, profiles/openai.py, and pi-ai, providers/data/openai.json: GPT-5.1 to 5.4 reason only if they are asked
# to. The smallest window since GPT-5 has 272,000 tokens for input.
OPENAI = {
    r"\bgpt-[34]|chatgpt|\bgpt-5-chat|\bo1-(mini|preview)": NO_REASONING,
    r"\bgpt-oss|(^|[:/])o\d": _reasons(*USUAL_EFFORTS),
    r"chat-latest|\bgpt-5\.\d-chat": _reasons("medium"),
    r"\bgpt-5-pro": _reasons("high"),
    r"\bgpt-5\.\d-pro": _reasons("medium", "high", "xhigh"),
    r"\bgpt-5(\.1)?-codex": _reasons(*USUAL_EFFORTS),
    r"\bgpt-5(?![.\d])": _reasons("minimal", *USUAL_EFFORTS),
    r"\bgpt-5\.1\b": _reasons("none", *USUAL_EFFORTS, default="medium"),
    r"\bgpt-5\.[2-4]\b": _reasons("none", *USUAL_EFFORTS, "xhigh", default="medium"),
    r"\bgpt-5\.5\b": _reasons("none", *USUAL_EFFORTS, "xhigh"),
    r"\bgpt-.*(astra|cyber)|\bgpt-6\.\d-sol": _reasons(*USUAL_EFFORTS, "xhigh", "max", window=272_000),
    r"\bgpt-": _reasons("none", *USUAL_EFFORTS, "xhigh", "max", window=272_000),
}

# pi-ai, providers/data/anthropic.json: thinking is adaptive from 4.6 on, and some later models cannot turn it off.
# The service's own description of a model replaces these facts, once it has been fetched.
ANTHROPIC = {
    r"claude-(2|instant|3-(?!7)|3\.5)": NO_REASONING,
    r"claude-3[-.]7|claude-\w+-4([-.][015]\b|-\d{8}|$)": _BY_BUDGET,
    r"claude-\w+-4[-.]6": _reasons("none", *USUAL_EFFORTS, "max"),
    r"claude-fable|claude-(opus|sonnet)-5[-.][5-9]\b": _reasons(*USUAL_EFFORTS, "xhigh", "max"),
    r"claude": _reasons("none", *USUAL_EFFORTS, "xhigh", "max"),
}

# pi-ai, providers/data/google.json. genai-prices has no window for the Pro models.
GEMINI = {
    r"gemini-(1|2\.0)": NO_REASONING,
    r"gemini-2\.5-pro": ModelFacts(True, ("minimal", *USUAL_EFFORTS), takes_budget=True, window_tokens=_GEMINI_WINDOW),
    r"gemini-2\.5-flash-lite": replace(_BY_BUDGET, efforts=("none", "minimal", *USUAL_EFFORTS)),
    r"gemini-2\.5": ModelFacts(
        True, ("none", "minimal", *USUAL_EFFORTS), takes_budget=True, window_tokens=_GEMINI_WINDOW
    ),
    r"gemini-robotics": _reasons("minimal", *USUAL_EFFORTS, window=131_072),
    r"gemini-(3(\.[1-6])?-flash|flash-lite)": _reasons("minimal", *USUAL_EFFORTS, window=_GEMINI_WINDOW),
    r"gemini-(4-hydrogen|4-neon|helium)": _reasons(*USUAL_EFFORTS, "xhigh", window=_GEMINI_WINDOW),
    r"gemini": _reasons(*USUAL_EFFORTS, window=_GEMINI_WINDOW),
    r"gemma-4": _reasons("minimal", "high", window=262_144),
}

# pi-ai, providers/data/deepseek.json.
DEEPSEEK = {
    r"v4-pro": _reasons("none", "high", "max"),
    r"flash|v4": _reasons("none", "low", "high", "max"),
}

# pi-ai, providers/data/groq.json, and pydantic-ai, profiles/groq.py.
GROQ = {
    r"gpt-oss": _reasons(*USUAL_EFFORTS),
    r"qwen3\.8": _reasons("none", *USUAL_EFFORTS),
    r"^llama-3": NO_REASONING,
}

# pi-ai, providers/data/mistral.json.
MISTRAL = {
    r"codestral|ministral|voxtral|mistral-\w+-2[345]": NO_REASONING,
    r"magistral|mistral-(small|medium)": _reasons("none", "high", default="high"),
    r"mistral-large": _reasons(*USUAL_EFFORTS, default="medium"),
    r"mistral-5|glm-5": _reasons("low", "high", "max"),
    r"deepseek": _reasons("none", "low", "high", "max", default="high"),
}

# pi-ai, providers/data/xai.json, and pydantic-ai, profiles/grok.py.
XAI = {
    r"grok-3-mini": _reasons("none", "low", "high"),
    r"grok-4\.3\b": _reasons("none", *USUAL_EFFORTS, "xhigh"),
    r"grok-4\.[5-9]\b": _reasons(*USUAL_EFFORTS, "xhigh"),
}

# A router's names hold the makers' names. Its own list replaces these facts, once it has been fetched.
ROUTED = {**OPENAI, **ANTHROPIC, **GEMINI}

OPENS_THINKING = r"(?i)\br1\b|qwq|thinking"
"""This pattern matches the open models whose chat template is likely to end with `<think>`. It is only a first guess,
which the model's first answer corrects.
"""
HOLDS_CALLS_BACK = r"(?i)claude"
"""This pattern matches the models that hold a call's arguments back until they are whole, unless the tool has
`eager_input_streaming`. The source is anthropic, types/tool_param.py.
"""
