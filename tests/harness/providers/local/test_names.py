from pathlib import Path

import pytest

from harness.kernel import ModelError
from harness.providers.local.names import STARTER, HubName, choose_gguf, parse

SPLIT = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]
FILES = ["README.md", "mmproj-F16.gguf", "m-F16.gguf", "m-BF16.gguf", "m-IQ4_XS.gguf", "m.q4_k_m.gguf", *SPLIT[::-1]]


@pytest.mark.parametrize(
    ("model", "meaning"),
    [
        (None, STARTER),
        ("owner/name-GGUF", HubName("owner/name-GGUF")),
        ("owner/name-3.1:q4_k_m", HubName("owner/name-3.1", "Q4_K_M")),
        ("owner/name:one.gguf", HubName("owner/name", "ONE.GGUF")),
        ("models/one.gguf", Path("models/one.gguf")),
        ("C:\\my models\\one.GGUF", Path("C:\\my models\\one.GGUF")),
    ],
)
def test_a_name_is_a_file_or_a_repository(model, meaning):
    assert parse(model) == meaning


@pytest.mark.parametrize("model", ["gpt-5", "qwen3:8b", "../name", "owner/..", "a/b/c", "a/b:", "a/b:../c"])
def test_any_other_name_is_told_the_forms(model):
    with pytest.raises(ModelError, match="OWNER/NAME-GGUF"):
        parse(model)


@pytest.mark.parametrize(
    ("quant", "files", "chosen"),
    [
        (None, FILES, ["m.q4_k_m.gguf"]),
        ("F16", FILES, ["m-F16.gguf"]),
        ("Q8_0", FILES, SPLIT),
        ("M-BF16.GGUF", FILES, ["m-BF16.gguf"]),
        ("UD-Q4_K_XL", ["m-UD-Q4_K_XL.gguf", "m-Q4_K_M.gguf"], ["m-UD-Q4_K_XL.gguf"]),
        (None, ["m-Q2_K.gguf", "m-F16.gguf", *SPLIT], SPLIT),
        (None, ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf", "m-Q8_0.gguf"], ["m-Q8_0.gguf"]),
        (None, ["imatrix.gguf", "mmproj-Q8_0.gguf", "the-model.gguf"], ["the-model.gguf"]),
        (None, ["model.safetensors"], []),
    ],
)
def test_choosing_the_files_of_one_model(quant, files, chosen):
    assert choose_gguf(HubName("a/b", quant), files) == chosen


def test_a_missing_quant_lists_the_others():
    with pytest.raises(ModelError, match="BF16, F16, IQ4_XS, Q4_K_M, Q8_0"):
        choose_gguf(HubName("a/b", "Q5_K_M"), FILES)


def test_a_missing_part_is_refused():
    with pytest.raises(ModelError, match="lacks some parts"):
        choose_gguf(HubName("a/b"), SPLIT[:1])
