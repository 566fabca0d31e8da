"""This module holds what differs between model services, as data. The adapters read this data, and name no
vendor themselves. What differs between one service's models is in `model_facts.py`.

Nothing here has been checked against a hosted service: each fact comes from the source that is named beside it. The
sources are the PyPI packages anthropic 2.25, groq 1.7, openai 3.76 and pydantic-ai 2.84, the npm package pi-ai 1.10,
and the services' own pages.
"""

import re
from collections.abc import Mapping
from dataclasses import field, replace
from typing import Literal
from urllib.parse import urlsplit

from harness.images import ImageLimits
from harness.kernel import Json
from harness.kernel.frozen import frozen
from harness.providers import model_facts
from harness.providers.model_facts import FactsByName
from harness.providers.think_tags import THINKING

_NOTHING = "(?!)"


@frozen
class Service:
    """This describes how one model service differs from others. The defaults suit an unknown server, such as a
    gateway.
    """

    base_url: str = ""
    other_hosts: str = _NOTHING
    """This pattern matches the hosts at which the service is recognised, besides the host of `base_url`."""
    is_hosted: bool = False
    prices: str | None = None
    """This is the service's provider id in genai-prices."""
    headers: Mapping[str, str] = field(default_factory=dict)
    session_header: str | None = None
    """This header carries the session's id, so that the service can route the session to where its prefix is cached."""

    responses_models: str = _NOTHING
    """This pattern matches the models that need the Responses protocol in place of chat completions."""
    unlisted_models: str = _NOTHING
    """This pattern matches the models in the service's list that cannot hold a conversation."""
    models: FactsByName = field(default_factory=dict)
    system_as_item: bool = False
    """If this is true, a Responses request has the system prompt as the first item of its input, not in
    `instructions`.
    """

    replayed_fields: frozenset[str] = frozenset(
        {"reasoning_content", "reasoning", "reasoning_text", "thinking", "reasoning_details", "reasoning_opaque"}
        | {"thinking_blocks", "provider_specific_fields", "extra_content", "thought_signature", "signature"}
    )
    """These extra fields of answers and calls are sent back to the service in later chat-completions requests."""
    required_reasoning_field: str | None = None
    """The service requires this field in every earlier answer. The field is sent empty if the answer had no
    reasoning.
    """
    unsigned_call_fields: Json = field(default_factory=dict)
    """These fields are added to an answer's first call if that call has no fields from this service, as when another
    model made the call.
    """
    needs_plain_ids: bool = False
    needs_alternating_roles: bool = False
    takes_open_objects: bool = True
    """This is true if a tool's argument may be an arbitrary object. Otherwise such an argument is described as a string
    of JSON.
    """

    fields: Json = field(default_factory=lambda: {"stream_options": {"include_usage": True}})
    """These fields are sent with every chat-completions request."""
    output_limit_field: str = "max_tokens"
    reasoning_field: Literal["reasoning_effort", "reasoning", "thinking", "thinking_config"] = "reasoning_effort"
    """This field of a chat-completions request asks for reasoning."""
    thinking_tags: Mapping[str, str] = field(default_factory=lambda: THINKING)
    """This maps each tag that opens reasoning in an answer's text to the tag that closes it."""
    output_tokens: int = 32_000
    """This is the output limit that a Messages request asks for until the model's own limit is known."""
    output_share: tuple[int, int] = (0, 0)
    """This is a pair `(size, count)`. In a window of at least `size` tokens, `count` tokens can be used only for
    output.
    """
    images: ImageLimits = field(default_factory=ImageLimits)

    def needs_responses(self, model: str) -> bool:
        return bool(re.search(self.responses_models, model.lower()))


ANY_SERVER = Service()

# pydantic-ai, profiles/openai.py: from GPT-5.4 on, chat completions refuse tools while the model reasons, and they
# never show reasoning. pi-ai, openai-codex-responses.js: `instructions` come after the input, and defeat the cache.
_OPENAI = Service(
    "https://api.openai.com/v1",
    is_hosted=True,
    prices="openai",
    responses_models=r"^(?!(ft:)?(gpt-[34]|chatgpt|o1-(mini|preview)|gpt-5-search))",
    models=model_facts.OPENAI,
    unlisted_models=r"embedding|tts|whisper|dall-e|moderation|transcribe|realtime|audio|image|sora|davinci|babbage",
    system_as_item=True,
    replayed_fields=frozenset(),
    output_limit_field="max_completion_tokens",
    output_share=(400_000, 128_000),
)

SERVICES = {
    "openai": _OPENAI,
    # genai-prices has its hosts. A deployment has a name of its owner's choice, which may say nothing of the model.
    "azure": replace(
        _OPENAI,
        base_url="",
        other_hosts=r"\.(openai|cognitiveservices|services\.ai)\.azure\.com$",
        prices="azure",
        responses_models=_NOTHING,
    ),
    # pi-ai, openai-codex-responses.js: each request needs an originator, and caching goes by session-id.
    "codex": Service(
        "https://chatgpt.com/backend-api/codex",
        is_hosted=True,
        headers={"originator": "orca-daemon"},
        session_header="session-id",
        models=model_facts.OPENAI,
        system_as_item=True,
    ),
    # anthropic, types/model_info.py: each model's output limit and kinds of thinking are asked of the service.
    # pi-ai, providers/data/anthropic.json: 2,000 pixels, 100 images, and 32 MiB in a request.
    "anthropic": Service(
        "https://api.anthropic.com/v1",
        is_hosted=True,
        prices="anthropic",
        models=model_facts.ANTHROPIC,
        output_tokens=64_000,
        images=ImageLimits(bytes_in_all=26_000_000),
    ),
    # The package openrouter, components/chatrequest.py. Its list has the windows, and its usage has the cost.
    "openrouter": Service(
        "https://openrouter.ai/api/v1",
        is_hosted=True,
        fields={"cache_control": {"type": "ephemeral"}},
        models=model_facts.ROUTED,
        reasoning_field="reasoning",
    ),
    # pydantic-ai, models/google.py: a call needs a thought signature, and this value stands in for one.
    # pi-ai, providers/data/google.json: 20 MiB in a request.
    # Clients' reports of its replies: `additionalProperties` is mishandled. Thoughts come only if `thinking_config`
    # asks for them, and then in tags. That field is refused together with `reasoning_effort`.
    "gemini": Service(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        other_hosts=r"aiplatform\.googleapis\.com$",
        is_hosted=True,
        prices="google",
        unlisted_models=r"embedding|imagen|veo|tts|aqa|audio|image|live",
        replayed_fields=frozenset({"extra_content"}),
        unsigned_call_fields={"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}},
        takes_open_objects=False,
        models=model_facts.GEMINI,
        reasoning_field="thinking_config",
        thinking_tags={**THINKING, "<thought>": "</thought>"},
    ),
    # pydantic-ai, providers/deepseek.py: with tools, every answer needs reasoning_content.
    # pi-ai, openai-completions.js: thinking is turned on and off with a field of its own.
    "deepseek": Service(
        "https://api.deepseek.com/v1",
        is_hosted=True,
        prices="deepseek",
        replayed_fields=frozenset({"reasoning_content"}),
        required_reasoning_field="reasoning_content",
        models=model_facts.DEEPSEEK,
        reasoning_field="thinking",
    ),
    # groq, types/chat/chat_completion_assistant_message_param.py: of what it streams, it takes back only `reasoning`.
    "groq": Service(
        "https://api.groq.com/openai/v1",
        is_hosted=True,
        prices="groq",
        models=model_facts.GROQ,
        unlisted_models=r"whisper|tts|guard|orpheus",
        replayed_fields=frozenset({"reasoning"}),
    ),
    # pi-ai, mistral-conversations.js: ids have nine letters and digits.
    # pydantic-ai, models/mistral.py: no user after a result.
    "mistral": Service(
        "https://api.mistral.ai/v1",
        is_hosted=True,
        prices="mistral",
        unlisted_models=r"embed|moderation|ocr|transcribe",
        replayed_fields=frozenset(),
        needs_plain_ids=True,
        needs_alternating_roles=True,
        fields={},
        models=model_facts.MISTRAL,
    ),
    # xAI's page on images: JPEG and PNG only.
    "xai": Service(
        "https://api.x.ai/v1",
        is_hosted=True,
        prices="x-ai",
        unlisted_models=r"imagine|image|voice",
        models=model_facts.XAI,
        images=ImageLimits(types=("image/png", "image/jpeg")),
    ),
}


def writes_patches(model: str) -> bool:
    """Returns whether `model` was trained to edit with `apply_patch`. The source is OpenAI's prompting guides for
    GPT-4.1 and GPT-5.
    """
    return bool(re.search(r"(?i)\bgpt-(?:4\.1|[5-9]|oss)|codex|\bo[34]\b", model))


def service_at(base_url: str, name: str | None = None) -> Service:
    """Returns the service called `name`. Without a name, returns the service that is known at `base_url`, or else
    `ANY_SERVER`. Raises `ValueError` for an unknown name.
    """
    if name is not None:
        if name not in SERVICES:
            raise ValueError(f"service must be one of {', '.join(SERVICES)}")
        return SERVICES[name]
    host = urlsplit(base_url).hostname or ""
    for service in SERVICES.values():
        if host == urlsplit(service.base_url).hostname or re.search(service.other_hosts, host):
            return service
    return ANY_SERVER
