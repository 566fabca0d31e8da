"""This module works out what a model's name refers to, and which files of a repository the model needs. It does no
I/O.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from harness.kernel import ModelError
from harness.kernel.frozen import frozen

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?", re.ASCII)
_PART = re.compile(r"(.*?)(?:-\d{5}-of-(\d{5}))?\.gguf", re.IGNORECASE)
_COMPANION = re.compile(r"mmproj|imatrix[^/]*(?<!\d)$|(^|/)mtp-", re.IGNORECASE)
_QUANT = re.compile(r"(?:^|[-_./])((?:UD-)?(?:[IT]?Q\d(?:_[A-Z0-9]+)*|B?FP?(?:16|32)|MXFP4(?:_MOE)?))(?=$|[-./])")
# About four bits a weight is the usual balance of size and quality; after that, more bits before fewer.
_PREFERRED = ("Q4_K_M", "Q4_K", "Q4_0", "MXFP4", "Q4", "IQ4", "Q5_K_M", "Q5", "Q6", "Q8", "Q3", "IQ3", "F16", "BF16")


@frozen
class HubName:
    repo: str
    quant: str | None = None

    def __str__(self) -> str:
        return f"{self.repo}:{self.quant}" if self.quant else self.repo


STARTER = HubName("ibm-granite/granite-4.0-350m")


def parse(model: str | None) -> Path | HubName:
    """Returns the file or repository that `model` names, or the starter model for None. Raises `ModelError` if `model`
    names neither a file nor a repository.
    """
    if not model:
        return STARTER
    match = _HUB_NAME.fullmatch(model)
    if model.lower().endswith(".gguf") and not (match and match[2]):
        return Path(model)
    if not match:
        raise ModelError(
            f"{model!r} is not a local model. Set model to a .gguf file, or to a Hugging Face name such as "
            "OWNER/NAME-GGUF or OWNER/NAME-GGUF:Q4_K_M. Leave it unset for the starter model.",
            code="config",
        )
    return HubName(match[1], match[2] and match[2].upper())


def choose_gguf(name: HubName, files: Iterable[str]) -> list[str]:
    """Returns the files of the GGUF model that best fits `name`, in order, or an empty list if `files` has no GGUF
    model. Raises `ModelError` if the named quant or a part of the model is missing.
    """
    models: defaultdict[str, list[str]] = defaultdict(list)
    for file in sorted(files):
        if (match := _PART.fullmatch(file)) and not _COMPANION.search(match[1]):
            models[match[0] if match[2] is None else f"{match[1]}.gguf"].append(file)
    if not models:
        return []
    fitting = [model for model in models if name.quant in (None, _quant(model), model.upper().rpartition("/")[2])]
    if not fitting:
        choices = ", ".join(sorted({_quant(model) or model for model in models}))
        raise ModelError(f"{name.repo} has no {name.quant}. After the colon, name one of: {choices}.", code="not_found")
    return _whole(name, models[min(fitting, key=_rank)])


def _quant(file: str) -> str:
    found = _QUANT.findall(file.upper())
    return str(found[-1]) if found else ""


def _rank(file: str) -> tuple[int, int]:
    quant = _quant(file).removeprefix("UD-")
    place = next((i for i, start in enumerate(_PREFERRED) if quant.startswith(start)), len(_PREFERRED))
    return place, len(file)


def _whole(name: HubName, files: list[str]) -> list[str]:
    """Returns the model's single file if there is one, or else its parts. Raises `ModelError` if a part is missing."""
    counts = [match[2] if (match := _PART.fullmatch(file)) else None for file in files]
    if None in counts:
        return [files[counts.index(None)]]
    if any(int(count or 0) != len(files) for count in counts):
        raise ModelError(f"{name.repo} lacks some parts of {files[0]}. Name another quant.", code="not_found")
    return files
