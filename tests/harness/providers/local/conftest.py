import json

import pytest


@pytest.fixture
def write_model(tmp_path):
    """Returns a function that writes a one-layer Granite model in the Transformers format, and returns the model's
    folder and weights.
    """
    np = pytest.importorskip("numpy")

    def write(dtype="BF16", **changes):
        folder = tmp_path / "transformers"
        folder.mkdir(exist_ok=True)
        config = {
            "model_type": "granitemoehybrid",
            "layer_types": ["attention"],
            "num_hidden_layers": 1,
            "max_position_embeddings": 2048,
            "hidden_size": 32,
            "shared_intermediate_size": 64,
            "vocab_size": 6,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10000,
            "attention_multiplier": 0.5,
            "embedding_multiplier": 12,
            "residual_multiplier": 0.25,
            "logits_scaling": 4,
            "bos_token_id": 3,
            "eos_token_id": 3,
        }
        tokenizer = {
            "pre_tokenizer": {"pretokenizers": [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}]},
            "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
            "added_tokens": [
                {"id": 3, "content": "<end>", "special": True},
                {"id": 4, "content": "<tool_call>", "special": False},
            ],
        }
        (folder / "config.json").write_text(json.dumps(config | changes))
        (folder / "tokenizer.json").write_text(json.dumps(tokenizer | changes))
        (folder / "chat_template.jinja").write_text("{{ messages }}")
        shapes = {
            "embed_tokens": (6, 32),
            "norm": (32,),
            "layers.0.self_attn.k_proj": (16, 32),
            "layers.0.shared_mlp.input_linear": (128, 32),
        }
        random, weights, index, data = np.random.default_rng(0), {}, {"__metadata__": {}}, b""
        for name, shape in shapes.items():
            weights[name] = values = (random.integers(-64, 64, shape) / 64).astype("<f4")  # exact in every format
            stored = {"BF16": (values.view("<u4") >> 16).astype("<u2"), "F16": values.astype("<f2")}.get(dtype, values)
            offsets = [len(data), len(data := data + stored.tobytes())]
            index[f"model.{name}.weight"] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        head = json.dumps(index).encode()
        (folder / "model.safetensors").write_bytes(len(head).to_bytes(8, "little") + head + data)
        return folder, weights

    return write
