"""This module converts safetensors weights to a GGUF file with 8 bits for each weight. It holds only one tensor in
memory at a time.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from harness.kernel.frozen import frozen
from harness.providers.local.progress import Progress
from harness.providers.local.recipe import GgufMetadata, Unsupported

_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_SOURCE_NAME = re.compile(r"(?:model\.layers\.(\d+)\.)?(.+)\.weight")
_NAMES = {
    "model.embed_tokens": ("token_embd",),
    "model.norm": ("output_norm",),
    "lm_head": ("output",),
    "input_layernorm": ("attn_norm",),
    "post_attention_layernorm": ("ffn_norm",),
    "self_attn.q_proj": ("attn_q",),
    "self_attn.k_proj": ("attn_k",),
    "self_attn.v_proj": ("attn_v",),
    "self_attn.o_proj": ("attn_output",),
    "mlp.gate_proj": ("ffn_gate",),
    "mlp.up_proj": ("ffn_up",),
    "mlp.down_proj": ("ffn_down",),
    "shared_mlp.input_linear": ("ffn_gate", "ffn_up"),  # two matrices, one above the other
    "shared_mlp.output_linear": ("ffn_down",),
}


@frozen
class _Tensor:
    name: str
    shape: tuple[int, ...]
    file: Path
    offset: int
    dtype: str

    @property
    def size(self) -> int:
        """Returns the tensor's size in bytes in the source file."""
        return math.prod(self.shape) * int(np.dtype(_STORED_AS[self.dtype]).itemsize)

    @property
    def encoding(self) -> gguf.GGMLQuantizationType:
        """Returns the type to write: Q8_0 for a matrix whose rows split into blocks of 32, and otherwise F32."""
        packs = len(self.shape) == 2 and self.shape[1] % 32 == 0
        return gguf.GGMLQuantizationType.Q8_0 if packs else gguf.GGMLQuantizationType.F32


def convert(recipe: GgufMetadata, weights: Sequence[Path], target: Path, progress: Progress) -> None:
    """Writes `weights` to the GGUF file `target`, which is left unfinished if the conversion is stopped. Raises
    `Unsupported` for weights that cannot be converted.
    """
    tensors = [piece for file in weights for tensor in _listed(file) for piece in _renamed(tensor)]
    progress.begin("Converting to GGUF", sum(tensor.size for tensor in tensors))
    with closing(gguf.GGUFWriter(target, recipe.architecture)) as writer:
        _describe(writer, recipe, tensors)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in tensors:
            writer.write_tensor_data(gguf.quants.quantize(_values(tensor, recipe), tensor.encoding))
            progress.advance(tensor.size)


def _describe(writer: gguf.GGUFWriter, recipe: GgufMetadata, tensors: list[_Tensor]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for key, value in recipe.metadata.items():
        # The library would make a count signed, which llama.cpp refuses.
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(key, value, kind)
    for tensor in tensors:
        size = math.prod(gguf.quants.quant_shape_to_byte_shape(tensor.shape, tensor.encoding))
        writer.add_tensor_info(tensor.name, tensor.shape, np.dtype(np.float32), size, tensor.encoding)


def _listed(file: Path) -> Iterator[_Tensor]:
    """Yields the tensors of a safetensors file, which holds the length of a JSON index, the index, and the data."""
    file_size = file.stat().st_size
    try:
        with file.open("rb") as stream:
            length = int.from_bytes(stream.read(8), "little")
            index = json.loads(stream.read(min(length, file_size)))
        index.pop("__metadata__", None)
        for name, entry in index.items():
            if entry["dtype"] not in _STORED_AS:
                raise Unsupported(f"it does not read {entry['dtype']} weights")
            tensor = _Tensor(name, tuple(entry["shape"]), file, 8 + length + entry["data_offsets"][0], entry["dtype"])
            if tensor.offset + tensor.size > file_size:
                raise Unsupported(f"{file.name} is cut short")
            yield tensor
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Unsupported(f"{file.name} is not a safetensors file") from error


def _renamed(tensor: _Tensor) -> Iterator[_Tensor]:
    match = _SOURCE_NAME.fullmatch(tensor.name)
    if not match or match[2] not in _NAMES:
        raise Unsupported(f"it does not know the tensor {tensor.name}")
    names, block = _NAMES[match[2]], f"blk.{match[1]}." if match[1] else ""
    piece = replace(tensor, shape=(tensor.shape[0] // len(names), *tensor.shape[1:]))
    for number, name in enumerate(names):
        yield replace(piece, name=f"{block}{name}.weight", offset=tensor.offset + number * piece.size)


def _values(tensor: _Tensor, recipe: GgufMetadata) -> NDArray[np.float32]:
    stored = np.fromfile(tensor.file, _STORED_AS[tensor.dtype], math.prod(tensor.shape), offset=tensor.offset)
    if tensor.dtype == "BF16":  # the upper half of a float32
        stored = np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
    values = stored.astype(np.float32, copy=False)
    if heads := {"attn_q": recipe.heads, "attn_k": recipe.key_value_heads}.get(tensor.name.split(".")[-2]):
        # Transformers rotates the two halves of a head against each other; llama.cpp rotates neighbouring rows.
        return values.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    return values.reshape(tensor.shape)
