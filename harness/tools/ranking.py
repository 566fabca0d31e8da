"""Ranks tools for a query with BM25. No I/O."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from harness.kernel import ToolSpec

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\dA-Za-z_]+")
_NAME_WEIGHT = 3
_K1, _B = 1.2, 0.75


class Index:
    def __init__(self, specs: Sequence[ToolSpec]) -> None:
        self._specs = specs
        self._by_name = {spec.name.casefold(): spec for spec in specs}
        documents = [Counter(_terms(spec)) for spec in specs]
        average = sum(document.total() for document in documents) / max(len(documents), 1)
        self._postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for number, document in enumerate(documents):
            norm = _K1 * (1 - _B + _B * document.total() / (average or 1))
            for term, count in document.items():
                self._postings[term].append((number, count * (_K1 + 1) / (count + norm)))

    def search(self, query: str, limit: int) -> list[ToolSpec]:
        """A tool's exact name finds that tool alone."""
        if exact := self._by_name.get(query.strip().casefold()):
            return [exact]
        scores: dict[int, float] = defaultdict(float)
        for term in set(_words(query)):
            postings = self._postings.get(term, [])
            rarity = math.log(1 + (len(self._specs) - len(postings) + 0.5) / (len(postings) + 0.5))
            for number, weight in postings:
                scores[number] += rarity * weight
        return [self._specs[number] for number in heapq.nlargest(limit, sorted(scores), key=scores.__getitem__)]


def _terms(spec: ToolSpec) -> list[str]:
    arguments = " ".join(spec.parameters.get("properties", ()))
    return _words(spec.name) * _NAME_WEIGHT + _words(f"{spec.description} {arguments}")


def _words(text: str) -> list[str]:
    return [word.casefold().removesuffix("s") for word in _WORD.findall(text)]
