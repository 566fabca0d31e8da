"""This module ranks tools for a query, with BM25 over their names, descriptions and arguments. It does no I/O."""

import heapq
import itertools
import math
import re
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache, reduce

from harness.kernel import ToolSpec
from harness.tools.thesaurus import COMMON_VERBS, OTHER_WORDS

# An acronym keeps its plural ("listPRs"), and ends where the next word begins ("HTTPServer").
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\dA-Za-z_]+")
_TOKEN = re.compile(r"[^\W_]+")
_NAME = re.compile(r"[\w.-]*\w")
_STOP_TEXT = """a about am an and any are as at be been but by can could did do does for from had has have how i if in
into is it its me my of on or our s should so some t than that the their them then there these they this those to us
was we were what when where whether which who will with would you your"""
_STOP_WORDS = frozenset(_STOP_TEXT.split())

# A query may give an example, where a tool names the kind of thing that it takes.
_EXAMPLES = {
    "url": re.compile(r"\bhttps?://|\bwww\.|\w\.(?:com|org|net|io)\b"),
    "file": re.compile(r"(?<!\S)[\w/~-]*\.(?!(?:com|org|net|io)\b)[a-z]{2,10}\b(?!\.\w)"),
    "time": re.compile(r"\b\d\d?(?::\d\d| ?[ap]m)\b"),
}

# A synonym counts for less than the word itself, and a common verb for less than another word.
_FULL_WEIGHT, _LESSER_WEIGHT = 5, 4

# How much a word counts in the name, the description, the arguments' names, and what is said about the arguments.
_FIELD_WEIGHTS = (3.0, 1.0, 1.0, 0.5)
_K1, _B = 1.2, 0.5

# A server chooses how long and deep its schemas are, and a model how long its query is.
_MAX_FIELD_CHARS = 2000
_MAX_SCHEMA_NODES = 200
_MAX_WORD_CHARS = 40
_MAX_QUERY_TERMS = 48

_SCALE = 10_000
"""Scores are multiplied by this factor and rounded to integers, so that they can be packed.

The total score of the longest query stays below 31 bits.
"""

_Phrase = tuple[str, ...]
"""A phrase holds the stems of one word or two."""


class Index:
    """An index finds the tools that best match a query.

    Building an index takes far longer than a search. An index never changes afterwards, so threads may share it.
    """

    def __init__(self, specs: Sequence[ToolSpec]) -> None:
        self._specs = specs = tuple(specs)
        self._by_name: dict[str, list[ToolSpec]] = defaultdict(list)
        self._by_short_name: dict[str, list[ToolSpec]] = defaultdict(list)
        for spec in specs:
            self._by_name[spec.name.casefold()].append(spec)
            self._by_short_name[spec.name.split("__", 1)[-1].casefold()].append(spec)
        self._rare: dict[str, dict[int, int]] = {}
        self._common: dict[str, int] = {}
        for term, scores in _score_terms(specs):
            if len(scores) > max(32, len(specs) // 64):
                self._common[term] = _pack(scores, len(specs))
            else:
                self._rare[term] = scores
        self._top_bits = _pack(dict.fromkeys(range(len(specs)), 1 << 31), len(specs))

    def search(self, query: str, limit: int) -> list[ToolSpec]:
        """Returns up to `limit` tools that match `query`, the best first. Ties keep the catalogue's order.

        A query of exact names, with or without the server's prefix, finds only the tools of those names. But a plain
        word such as "search" may be the name of some server's tool by chance, so other matches follow that tool.
        """
        names = [name.casefold() for name in _NAME.findall(query)]
        named = [self._by_name.get(name) or self._by_short_name.get(name, []) for name in names]
        if not all(named):
            return self._rank(query, limit)
        found = [spec for specs in named for spec in specs[:limit]]
        if any(name not in self._by_name for name in names) and any(len(_WORD.findall(n)) < 2 for n in query.split()):
            found = (found if len(names) == 1 else []) + self._rank(query, limit)
        return list({spec.name: spec for spec in found}.values())[:limit]

    def is_about(self, query: str, found: Sequence[ToolSpec]) -> bool:
        """Returns whether the tools in `found` concern the subject of `query`.

        They do not if the query asks for a word that no tool has, and little but the query's verb has matched.
        """
        subject = [term for term in _terms(query[:_MAX_FIELD_CHARS]) if term not in _verbs()]
        meanings = [_meanings(term) for term in subject]
        unknown = sum(not any(term in self._rare or term in self._common for term in each) for each in meanings)
        if not unknown:
            return True
        said = {term for spec in found for term in _terms(f"{spec.name} {spec.description[:_MAX_FIELD_CHARS]}")}
        named = {term for spec in found for term in _terms(spec.name)}
        return any(each & named for each in meanings) or sum(bool(each & said) for each in meanings) > unknown

    def _rank(self, query: str, limit: int) -> list[ToolSpec]:
        packed = sum(self._best_match(phrase) for phrase in self._phrases(query[:_MAX_FIELD_CHARS]))
        scores = array("I", packed.to_bytes(len(self._specs) * array("I").itemsize, sys.byteorder)).tolist()
        best = heapq.nlargest(limit, range(len(scores)), key=scores.__getitem__)
        return [self._specs[number] for number in best if scores[number]]

    def _phrases(self, query: str) -> list[_Phrase]:
        """Returns the query's terms, the kinds of the examples in it, and its word pairs that are in the thesaurus."""
        kinds = " ".join(kind for kind, example in _EXAMPLES.items() if example.search(query))
        words = [_stem(word.casefold()) for word in _TOKEN.findall(query) if len(word) <= _MAX_WORD_CHARS]
        phrases: list[_Phrase] = [(term,) for term in _terms(f"{query} {kinds}")]
        phrases += [pair for pair in itertools.pairwise(words) if pair in _synonyms()]
        return list(dict.fromkeys(phrases))[:_MAX_QUERY_TERMS]

    def _best_match(self, phrase: _Phrase) -> int:
        """Returns every tool's score for `phrase`, packed into one integer.

        A tool scores for the word or for its best synonym, so that saying one thing in many ways gains nothing.
        """
        own = self._scores(phrase[0]) * _FULL_WEIGHT if len(phrase) == 1 else 0
        best = reduce(self._larger, (self._scores(row) * _LESSER_WEIGHT for row in _synonyms().get(phrase, ())), own)
        return best * (_LESSER_WEIGHT if phrase[0] in _verbs() else _FULL_WEIGHT)

    def _scores(self, term: str) -> int:
        return _pack(self._rare[term], len(self._specs)) if term in self._rare else self._common.get(term, 0)

    def _larger(self, left: int, right: int) -> int:
        """Returns the larger of each tool's two scores. `left`, `right` and the result are packed by `_pack`.

        The top bit of each score in `left` is set beforehand, and survives the subtraction unless `right` is larger.
        """
        kept = ((left | self._top_bits) - right) & self._top_bits
        return right ^ ((left ^ right) & (kept - (kept >> 31)))


def _pack(scores: Mapping[int, int], size: int) -> int:
    """Packs the scores into one long integer, with 32 bits for each tool.

    Adding two such integers adds every tool's scores without a loop in Python.
    """
    lanes = array("I", [0]) * size
    for number, score in scores.items():
        lanes[number] = score
    return int.from_bytes(lanes, sys.byteorder)


def _score_terms(specs: Sequence[ToolSpec]) -> Iterator[tuple[str, dict[int, int]]]:
    """Yields each term with its BM25F score for each tool that has the term.

    Each field has its own length norm, so that a long description does not dilute the name.
    """
    counts: dict[str, dict[int, float]] = defaultdict(dict)
    for weight, texts in zip(_FIELD_WEIGHTS, zip(*map(_fields, specs), strict=True), strict=False):
        fields = [_terms(text[:_MAX_FIELD_CHARS]) for text in texts]
        average = sum(map(len, fields)) / len(fields) or 1
        for number, terms in enumerate(fields):
            each = weight / (1 - _B + _B * len(terms) / average)
            for term, count in Counter(terms).items():
                counts[term][number] = counts[term].get(number, 0) + count * each
    # A row of the thesaurus is one more term. It is as common as its words together, so a rare synonym scores no more.
    counts |= {row: _count_any(_parse(row), counts) for row in set().union(*_synonyms().values())}
    for term, found in counts.items():
        rarity = _SCALE * math.log(1 + (len(specs) - len(found) + 0.5) / (len(found) + 0.5))
        yield term, {number: math.ceil(rarity * count / (count + _K1)) for number, count in found.items()}


def _count_any(phrases: Sequence[_Phrase], counts: Mapping[str, Mapping[int, float]]) -> dict[int, float]:
    """Returns, for each tool, its highest count among `phrases`. A pair counts only if the tool has both words."""
    most: dict[int, float] = {}
    for phrase in phrases:
        first, last = counts.get(phrase[0], {}), counts.get(phrase[-1], {})
        for number in first.keys() & last.keys():
            most[number] = max(most.get(number, 0), min(first[number], last[number]))
    return most


def _fields(spec: ToolSpec) -> tuple[str, str, str, str]:
    """Returns the four texts that are indexed: the name, the description, the arguments' names and the notes on them.

    It takes what it can from a schema of any shape, outer arguments first.
    """
    names: list[object] = []
    notes: list[object] = []
    nodes: list[object] = [spec.parameters]
    for node in nodes:
        if not isinstance(node, Mapping):
            continue
        notes += [node.get("description"), *_items(node.get("enum"))]
        children = [node.get("items"), *(each for key in ("anyOf", "oneOf", "allOf") for each in _items(node.get(key)))]
        if isinstance(properties := node.get("properties"), Mapping):
            names += properties
            children += properties.values()
        if isinstance(definitions := node.get("$defs"), Mapping):
            children += definitions.values()
        nodes += [child for child in children if child][: _MAX_SCHEMA_NODES - len(nodes)]
    return spec.name, spec.description, _text(names), _text(notes)


def _items(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else ()


def _text(values: Sequence[object]) -> str:
    return " ".join(value for value in values if isinstance(value, str))


def _meanings(term: str) -> set[str]:
    return {term}.union(*(phrase for row in _synonyms().get((term,), ()) for phrase in _parse(row)))


@cache
def _verbs() -> frozenset[str]:
    return frozenset(phrase[0] for phrase in _parse(COMMON_VERBS) if len(phrase) == 1)


@cache
def _synonyms() -> Mapping[_Phrase, Sequence[str]]:
    """Returns a map from each phrase in the thesaurus to the rows that hold the phrase.

    Each row is cut off after its colon. No term of a tool has a colon, so a row can serve as a term of its own.
    """
    rows: dict[_Phrase, list[str]] = {}
    for row in (COMMON_VERBS + OTHER_WORDS).splitlines():
        for phrase in _parse(row):
            rows.setdefault(phrase, []).append(row.partition(":")[0] + ":")
    return rows


def _parse(rows: str) -> list[_Phrase]:
    return [tuple(map(_stem, phrase.split("_"))) for phrase in re.findall(r"\w+", rows)]


def _terms(text: str) -> list[str]:
    return [term for token in _TOKEN.findall(text) for term in _split(token)]


@lru_cache(maxsize=50_000)
def _split(token: str) -> tuple[str, ...]:
    """Returns the stems of the words in `token`, without stop words.

    The whole token is kept beside its parts, so that "GitHub" matches "github".
    """
    parts = _WORD.findall(token)
    words = (word.casefold() for word in ([*parts, token] if len(parts) > 1 else parts))
    return tuple(_stem(word) for word in words if word not in _STOP_WORDS and len(word) <= _MAX_WORD_CHARS)


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    # Most runs never search, and the import loads every language.
    import snowballstemmer

    # A stemmer holds the word that it is working on, so threads cannot share one.
    return str(snowballstemmer.stemmer("english").stemWord(word))
