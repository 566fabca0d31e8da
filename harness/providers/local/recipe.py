"""This module derives the metadata of a GGUF file from a Transformers model's description, and refuses the models that
the converter would get wrong.
"""

import json
from pathlib import Path
from typing import Any, Self

from harness.kernel.frozen import frozen

DESCRIPTION_FILES = "config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"

_NORMAL, _CONTROL, _USER_DEFINED, _UNUSED = 1, 3, 4, 5  # GGUF's token types
_DBRX_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
_GRANITE_SCALES = {
    "attention.scale": "attention_multiplier",
    "embedding_scale": "embedding_multiplier",
    "residual_scale": "residual_multiplier",
    "logit_scale": "logits_scaling",
}
_UNHANDLED = "num_local_experts", "rope_scaling", "attention_bias", "mlp_bias", "quantization_config"

Value = bool | int | float | str | list[int] | list[str]


class Unsupported(Exception):
    """This exception is raised for a model that cannot be converted. Its message says what the converter cannot
    handle.
    """


@frozen
class GgufMetadata:
    architecture: str
    heads: int
    key_value_heads: int
    metadata: dict[str, Value]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Reads the model description in `folder`. Raises `Unsupported` unless the model is like Granite 4.0 or
        SmolLM2.

        Granite models with layers other than attention are not supported.
        """
        try:
            config = _json(folder / "config.json")
            architecture = _architecture(config)
            metadata = {f"{architecture}.{key}": value for key, value in _shape(config, architecture).items()}
            metadata |= _tokenizer(_json(folder / "tokenizer.json"), config)
            metadata["tokenizer.chat_template"] = _template(folder)
            return cls(architecture, config["num_attention_heads"], config["num_key_value_heads"], metadata)
        except FileNotFoundError as error:
            raise Unsupported(f"there is no {Path(error.filename).name}") from error
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise Unsupported(f"its description has an unexpected shape ({error!r})") from error


def _architecture(config: dict[str, Any]) -> str:
    kind = config.get("model_type")
    if kind not in ("llama", "granitemoehybrid"):
        raise Unsupported(f"it knows Granite 4.0 and SmolLM2, not {kind}")
    if set(config.get("layer_types") or ()) - {"attention"}:
        raise Unsupported("it handles attention layers only")
    if used := [key for key in _UNHANDLED if config.get(key)]:
        raise Unsupported(f"it does not handle {', '.join(used)}")
    if config.get("position_embedding_type", "rope") != "rope":
        raise Unsupported("it handles rotary positions only")
    return "llama" if kind == "llama" else "granite"


def _shape(config: dict[str, Any], architecture: str) -> dict[str, Value]:
    granite = architecture == "granite"
    head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    return {
        "block_count": config["num_hidden_layers"],
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["shared_intermediate_size" if granite else "intermediate_size"],
        "vocab_size": config["vocab_size"],
        "attention.head_count": config["num_attention_heads"],
        "attention.head_count_kv": config["num_key_value_heads"],
        "attention.key_length": head_size,
        "attention.value_length": head_size,
        "attention.layer_norm_rms_epsilon": float(config["rms_norm_eps"]),
        "rope.dimension_count": head_size,
        "rope.freq_base": float(config["rope_theta"]),
        **{key: float(config[name]) for key, name in _GRANITE_SCALES.items() if granite},
    }


def _tokenizer(tokenizer: dict[str, Any], config: dict[str, Any]) -> dict[str, Value]:
    splitter = _splitter(tokenizer)
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    types = [_UNUSED] * len(tokens)
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number], types[number] = text, _NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]], types[added["id"]] = added["content"], _CONTROL if added["special"] else _USER_DEFINED
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": splitter,
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": types,
        "tokenizer.ggml.merges": merges,
        "tokenizer.ggml.bos_token_id": int(config["bos_token_id"]),
        "tokenizer.ggml.eos_token_id": int(config["eos_token_id"]),
        "tokenizer.ggml.add_bos_token": False,
    }


def _splitter(tokenizer: dict[str, Any]) -> str:
    """Returns llama.cpp's name for the pre-tokenizer. Raises `Unsupported` for an unknown pre-tokenizer, because a
    wrong guess would silently harm the model's output.
    """
    post_processor = (tokenizer.get("post_processor") or {}).get("type")
    if not tokenizer.get("normalizer") and post_processor in (None, "ByteLevel"):
        match (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers"):
            case [{"type": "Split", "pattern": {"Regex": pattern}}, {"type": "ByteLevel"}] if pattern == _DBRX_SPLIT:
                return "dbrx"
            case [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}]:
                return "smollm"
    raise Unsupported("it does not know this tokenizer")


def _template(folder: Path) -> str:
    if (file := folder / "chat_template.jinja").is_file():
        return file.read_text("utf-8")
    template = _json(folder / "tokenizer_config.json").get("chat_template")
    if not isinstance(template, str):
        raise Unsupported("there is no chat template")
    return template


def _json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))
