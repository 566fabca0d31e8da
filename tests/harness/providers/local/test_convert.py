import pytest

gguf = pytest.importorskip("gguf")

from harness.providers.local.convert import convert  # noqa: E402
from harness.providers.local.progress import Progress  # noqa: E402
from harness.providers.local.recipe import GgufMetadata, Unsupported  # noqa: E402


def converted(folder):
    convert(GgufMetadata.read(folder), [folder / "model.safetensors"], folder / "out.gguf", Progress())
    return gguf.GGUFReader(folder / "out.gguf")


@pytest.mark.parametrize("dtype", ["BF16", "F16", "F32"])
def test_weights_are_renamed_split_and_reordered(write_model, dtype):
    folder, weights = write_model(dtype)
    got = {each.name: gguf.quants.dequantize(each.data, each.tensor_type) for each in converted(folder).tensors}
    fused, head = weights["layers.0.shared_mlp.input_linear"], [0, 4, 1, 5, 2, 6, 3, 7]
    assert (got.pop("output_norm.weight") == weights["norm"]).all()
    assert got == {
        "token_embd.weight": pytest.approx(weights["embed_tokens"], abs=0.005),
        "blk.0.attn_k.weight": pytest.approx(
            weights["layers.0.self_attn.k_proj"][head + [row + 8 for row in head]], abs=0.005
        ),
        "blk.0.ffn_gate.weight": pytest.approx(fused[:64], abs=0.005),
        "blk.0.ffn_up.weight": pytest.approx(fused[64:], abs=0.005),
    }


def test_metadata_has_the_types_that_llama_cpp_reads(write_model):
    fields = converted(write_model()[0]).fields
    assert fields["granite.block_count"].types == [gguf.GGUFValueType.UINT32]
    assert fields["granite.logit_scale"].types == [gguf.GGUFValueType.FLOAT32]
    assert fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "ab", "<end>", "<tool_call>", "[PAD5]"]
    kinds = [gguf.TokenType(kind).name for kind in fields["tokenizer.ggml.token_type"].contents()]
    assert kinds[2:] == ["NORMAL", "CONTROL", "USER_DEFINED", "UNUSED"]
    assert fields["tokenizer.ggml.merges"].contents() == ["a b"]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"model_type": "bert"}, "not bert"),
        ({"layer_types": ["mamba"]}, "attention layers only"),
        ({"rope_scaling": {"factor": 8}}, "rope_scaling"),
        ({"pre_tokenizer": {"type": "Metaspace"}}, "tokenizer"),
        ({"vocab_size": 2}, "unexpected shape"),
        ({"dtype": "F8_E4M3"}, "F8_E4M3"),
    ],
)
def test_a_model_that_would_come_out_wrong_is_refused(write_model, changes, reason):
    with pytest.raises(Unsupported, match=reason):
        converted(write_model(**changes)[0])


@pytest.mark.parametrize(("keep", "reason"), [(-1, "cut short"), (20, "not a safetensors file")])
def test_damaged_weights_are_refused(write_model, keep, reason):
    file = write_model()[0] / "model.safetensors"
    file.write_bytes(file.read_bytes()[:keep])
    with pytest.raises(Unsupported, match=reason):
        converted(file.parent)
