"""This module finds the position of a name that the model gives without a column."""

import os
import re
from dataclasses import replace

from harness.kernel import ToolError
from orca_daemon.language import answers
from orca_daemon.language.answers import Location
from orca_daemon.language.language import Language, listing, shortened
from orca_daemon.language.source import LanguageQuery

MAX_RELATED = 50

_MAX_TRIED = 12
_DEFINING = (
    r"\b(?:def|class|function|const|let|var|fn|func|type|interface|enum|struct|trait|namespace)\s+(?:\([^)]*\)\s*)?"
)
_PROSE = ".md", ".rst", ".txt", ".json", ".lock", ".toml", ".yaml", ".yml", ".html"


class TwinsError(ToolError):
    pass


def word(name: str) -> str:
    """Returns the last part of a qualified name, such as `total` for `Shop.total`."""
    return re.split(r"\.|::|#", name.strip().removesuffix("()"))[-1]


def occurrences(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w$]){re.escape(word(name))}(?![\w$])")


async def locate(language: Language, name: str, path: str, line: int) -> tuple[LanguageQuery, list[Location]]:
    """Returns a query for the place where `name` is defined, or else used, and the places of its definitions.

    Raises `TwinsError` if several symbols have the name, and `ToolError` if none is found.
    """
    if not word(name):
        raise ToolError("name must be the name of a symbol, such as total or Shop.total.")
    everywhere = await language.uses([word(name)])
    uses = (
        await language.uses([word(name)], path)
        if path
        else [each for each in everywhere if not each[0].endswith(_PROSE)]
    )
    if line and path:
        uses = sorted(uses, key=lambda each: abs(each[1] - line))[:1]
    if not uses:
        raise ToolError(f"The name {word(name)} does not occur in {path or 'the project'}.")
    found = await _distinct(language, name, _likely(word(name), uses), [*dict.fromkeys(each[0] for each in everywhere)])
    if len(found) > 1:
        texts = [(each, (await language.lines(each.path))[each.line].strip()) for each, _ in found]
        rows = [f"{language.label(each.path)}:{each.line + 1}|{shortened(text)}" for each, text in texts]
        raise TwinsError(
            f"Several symbols have that name. Add the path and the line of one:\n{listing(rows, _MAX_TRIED)}"
        )
    return found[0]


def _likely(name: str, uses: list[tuple[str, int, str]]) -> list[tuple[str, int, bool]]:
    """Sorts `uses` so that the lines that look most like a definition of `name` come first.

    Each item of the result is a path, a line number, and whether the line is among the likeliest definitions.
    """
    plain = re.escape(name)
    patterns = (
        rf"{_DEFINING}{plain}\b|^{plain}\s*[:=]",
        rf"^\s*(?:[\w*&<>]+\s+)*\*?(?:self\.)?{plain}\??\s*(?:[:=]|\(.*\).*\{{\s*$)",
    )
    ranked = sorted(
        (next((n for n, each in enumerate(patterns) if re.search(each, text)), 2), path, number)
        for path, number, text in uses
    )
    return [(path, number, rank == ranked[0][0] < 2) for rank, path, number in ranked]


async def _distinct(
    language: Language, name: str, lines: list[tuple[str, int, bool]], files: list[str]
) -> list[tuple[LanguageQuery, list[Location]]]:
    found: dict[tuple[Location, ...], LanguageQuery] = {}
    failure = ToolError(f"The language server knows no symbol {name} there. Use grep instead.")
    for path, number, is_likely in (await _in_parent(language, name, lines))[:_MAX_TRIED]:
        if found and not is_likely:
            break
        text = "".join((await language.lines(path))[number - 1 : number])
        related = [each for each in files if _is_alike(each, path)][:MAX_RELATED]
        for match in list(occurrences(name).finditer(text))[:3]:
            query = LanguageQuery("definition", path, number - 1, text[: match.start()], related=related)
            try:
                defined = answers.places((await language.ask(query)).result)
                is_known = defined or (
                    is_likely and answers.hover_text((await language.ask(replace(query, method="hover"))).result)
                )
            except ToolError as error:
                failure = error
                break
            if is_known:
                defined = defined or [Location(path, number)]
                if not any(set(defined) & set(each) for each in found):
                    found[tuple(defined)] = query
                break
    if not found:
        raise failure
    return [(query, list(defined)) for defined, query in found.items()]


async def _in_parent(language: Language, name: str, lines: list[tuple[str, int, bool]]) -> list[tuple[str, int, bool]]:
    """Returns the places of a name such as `Shop.total` or `shop.total` that are in the class or module it names.

    Returns `lines` unchanged if the name is not qualified, or if there are no such places.
    """
    if not (parent := word(name.strip().removesuffix("()").removesuffix(word(name)).rstrip(".:#"))):
        return lines
    of_class = {each[0] for each in await language.uses([parent])}
    kept = [each for each in lines if os.path.splitext(os.path.basename(each[0]))[0] == parent]
    for path in [*dict.fromkeys(each[0] for each in lines if each[0] in of_class)][:_MAX_TRIED]:
        symbols = answers.outline((await language.ask(LanguageQuery("documentSymbol", path))).result)
        kept += [
            (path, each.line, True) for each in symbols if parent in each.parents and word(each.name) == word(name)
        ]
    return kept or lines


def _is_alike(one: str, other: str) -> bool:
    """Returns whether the two files are likely to be in the same language, judging by their endings."""
    scripts = dict.fromkeys((".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"), ".ts")
    family = scripts | {".pyi": ".py", ".h": ".c"}
    return len({family.get(ending := os.path.splitext(each)[1], ending) for each in (one, other)}) == 1
