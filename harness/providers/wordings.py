"""This module holds the words in which servers refuse a request or end an answer, as data. They apply to any server.

The sources are those of `services.py`, and the replies that users of other clients have reported.
"""

OVERFLOW = "(?i)" + "|".join(  # the messages that pi-ai's utils/overflow.js lists, and llama.cpp's own
    (
        r"(exceed|greater than|longer than|too large for)[^.]{0,60}(context|token limit|input length)",
        r"context[_ ](length|window)[_ ]exceed",
        r"maximum (context|prompt) length",
        r"(prompt|input) (is )?too long|prompt exceeds max",
        r"token count[^.]{0,40}exceeds|token limit exceeded",
        r"reduce the length of the messages|configured context size|range of input length",
    )
)
WINDOW_IN_OVERFLOW = (
    r'(?:"n_ctx": ?|maximum (?:context|prompt) length is |tokens > |tokens allowed \(|context length \()(\d{3,9})'
)
TOO_LARGE = r"request_too_large|body exceeds \d+ bytes"  # anthropic; pi-ai
NO_CREDIT = r"insufficient_quota|billing_error|credit balance is too low|usage_limit_reached|usage_not_included"
NO_SUCH_MODEL = r"model_not_found|not a valid model|model is not supported|[Ii]nvalid model"
NO_TOOLS = r"does not support tools|support tool use"  # Ollama; OpenRouter
BAD_CALL = r"tool_use_failed"  # pydantic-ai, models/groq.py: the model wrote a call that the server could not parse
STALE_REASONING = r"(?i)invalid\W+signature|thinking\W+blocks.*cannot be modified|invalid_encrypted_content"
POLICY_CODES = r"policy|content_filter|invalid_prompt|data_residency"  # openai, types/responses/response_error.py
STATUS_OF_CODE = {  # an error inside a stream has a name in place of a status; anthropic and openai list them
    r"authentication_error": 401,
    r"permission_error": 403,
    r"not_found_error": 404,
    r"rate_limit": 429,
    r"overloaded|slow_down": 529,
    r"invalid_request|image": 400,
}

# OpenAI and Groq use these words, as their users report. Groq counts the output limit too.
ALLOWANCE = r"(?i)(output )?tokens per [^:]{1,30}: Limit (\d{1,12}),(?: Used \d+,)? Requested ~?(\d{1,12})"
AFFORDABLE = r"can only afford (\d{1,12})"  # OpenRouter

# These patterns match a refusal that names one of the request's settings.
REASONING_FIELD = r"(?i)effort|\breasoning\b|\bthinking|\bthink\b|output_config"
SUMMARY_FIELD = r"(?i)reasoning.summar|\bdisplay\b|include_?thoughts|thinking_?config|extra_body"
EFFORT_IN_TEMPLATE = r"(?i)reasoning.effort"  # a chat template that fails is a server's error, not a refusal
KIND_OF_THINKING = r"\badaptive\b"
EAGER_CALLS = r"eager_input_streaming"
# These patterns match a refusal that is about earlier reasoning, and not about a setting.
THINKING_MUST_LEAD = r"(?i)expected\W+thinking|must start with a thinking block"
PART_OF_CONVERSATION = r"(?i)\b(messages|input)\W{1,3}\d|\bitem\b|reasoning_(content|details)|signature"

# These are the reasons for which an answer ends. The sources are the types of anthropic and openai, `mapStopReason` in
# pi-ai's adapters, and llama.cpp's `stop_type`. The other synonyms can mean nothing else.
DONE_REASONS = frozenset(
    {"stop", "end", "end_turn", "stop_sequence", "eos", "eos_token", "end_of_text", "word", "complete", "completed"}
    | {"finished", "normal", "tool_calls", "tool_call", "tool_use", "function_call", "pause_turn"}
)
CUT_REASONS = frozenset({"length", "max_tokens", "max_output_tokens", "model_length", "limit", "incomplete"})
FILTERED_REASONS = frozenset(
    {"content_filter", "content_filtered", "refusal", "sensitive", "safety", "recitation", "blocklist", "spii"}
    | {"prohibited_content", "guardrail_intervened"}
)
OVERFLOW_REASONS = frozenset({"model_context_window_exceeded"})
FAILED_NATIVE_REASON = r"(?i)malformed|unexpected_tool_call|insufficient_system_resource|error"
"""A router passes a service's own reason on as `native_finish_reason`, while `finish_reason` may be "stop"."""
