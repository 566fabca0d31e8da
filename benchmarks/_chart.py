"""This module draws a bar chart of Orca's figures as shares of Pi's."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_LEFT, _WIDTH, _TOP, _ROW = 180, 380, 44, 32


class Bar(NamedTuple):
    title: str
    unit: str
    ours: float
    theirs: float
    target: float


def chart(bars: Sequence[Bar]) -> str:
    """Returns a chart of `bars` as SVG text."""
    height = _TOP + _ROW * len(bars) + 8
    rows = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" style="font: 13px sans-serif">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{_LEFT}" y="24">Orca (colour) within Pi (grey). Shorter is better; the line is the target.</text>',
    ]
    for number, bar in enumerate(bars):
        y, share, digits = _TOP + _ROW * number, bar.ours / bar.theirs, 1 if bar.theirs < 20 else 0
        label = f"{bar.ours:,.{digits}f} of {bar.theirs:,.{digits}f} {bar.unit}"
        if share > bar.target:
            label += ", missed"
        colour = "#c2410c" if share > bar.target else "#0e7490"
        rows += [
            f'<text x="{_LEFT - 10}" y="{y + 15}" text-anchor="end">{escape(bar.title)}</text>',
            f'<rect x="{_LEFT}" y="{y}" width="{_WIDTH}" height="20" fill="#d4d4d8"/>',
            f'<rect x="{_LEFT}" y="{y}" width="{_WIDTH * share:.0f}" height="20" fill="{colour}"/>',
            f'<rect x="{_LEFT + _WIDTH * bar.target - 1:.0f}" y="{y - 3}" width="2" height="26"/>',
            f'<text x="{_LEFT + _WIDTH + 10}" y="{y + 15}">{escape(label)}</text>',
        ]
    return "\n".join([*rows, "</svg>\n"])
