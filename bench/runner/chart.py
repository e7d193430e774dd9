"""Draws the ratios to peers as an SVG bar chart.

Bars start at 1× on a logarithmic axis, so a loss points left as far as the same win points right.
"""

import math
from html import escape
from itertools import groupby

from . import BenchError
from .results import Row
from .table import labels, number

_WIDTH = 860
_PLOT_LEFT, _PLOT_RIGHT, _PLOT_TOP = 290, 790, 84
_BAR, _BAR_PITCH, _GROUP_GAP = 11, 13, 9
_LARGEST_RATIO = 64  # longer bars are cut here, so that they do not flatten the others
_COLOURS = ("#7fb8a4", "#1f6f57", "#b58b3c", "#6b5b95")
_INK, _FAINT_INK, _GRID = "#1f2328", "#656d76", "#e1e4e8"


def render(rows: list[Row]) -> str:
    bars = [(label, row) for label, row in zip(labels(rows), rows) if row.peer and row.ratio]
    if not bars:
        raise BenchError("the chart needs a workload that ran beside a peer")
    order = list(dict.fromkeys((label, row.peer) for label, row in bars))
    bars.sort(key=lambda bar: order.index((bar[0], bar[1].peer)))
    counts = sorted({row.workers for _, row in bars})
    colours = {count: _COLOURS[i % len(_COLOURS)] for i, count in enumerate(counts)}
    axis = _Axis([value for _, row in bars for value in (row.ratio, row.target) if value])

    shapes = []
    y = _PLOT_TOP
    for (label, peer), group in groupby(bars, lambda bar: (bar[0], bar[1].peer)):
        top = y
        for _, row in group:
            shapes += _bar(row, y, axis, colours[row.workers])
            y += _BAR_PITCH
        baseline = (top + y) / 2 + 3
        shapes += [_text(16, baseline, label), _text(190, baseline, str(peer), _FAINT_INK)]
        y += _GROUP_GAP

    height = y + 28
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" '
            f'width="{_WIDTH}" height="{height}" font-family="sans-serif">',
            _rectangle(0, 0, _WIDTH, height, "#ffffff"),
            _text(16, 28, "Each peer's cost over Ramie's: above 1×, Ramie is ahead", size=16),
            *_legend(colours),
            *axis.grid(y),
            *shapes,
            "</svg>\n",
        ]
    )


class _Axis:
    """Spans whole powers of two, around 1× and all the ratios given."""

    def __init__(self, ratios: list[float]):
        powers = [self._power(ratio) for ratio in (1, 2, *ratios)]
        self.lowest, self.highest = math.floor(min(powers)), math.ceil(max(powers))

    @staticmethod
    def _power(ratio: float) -> float:
        return math.log2(min(max(ratio, 1 / _LARGEST_RATIO), _LARGEST_RATIO))

    def x(self, ratio: float) -> float:
        fraction = (self._power(ratio) - self.lowest) / (self.highest - self.lowest)
        return _PLOT_LEFT + fraction * (_PLOT_RIGHT - _PLOT_LEFT)

    def grid(self, bottom: float) -> list[str]:
        shapes = []
        for power in range(self.lowest, self.highest + 1):
            x, top = self.x(2**power), _PLOT_TOP - 8
            shapes.append(_rectangle(x - 0.5, top, 1, bottom - top, _GRID if power else _FAINT_INK))
            shapes.append(_text(x, bottom + 14, f"{2**power:.2g}×", _FAINT_INK, 11, "middle"))
        return shapes


def _bar(row: Row, y: float, axis: _Axis, colour: str) -> list[str]:
    assert row.ratio is not None
    left, right = sorted((axis.x(1), axis.x(row.ratio)))
    shapes = [_rectangle(left, y, right - left, _BAR, colour)]
    if row.target:
        shapes.append(_rectangle(axis.x(row.target) - 1, y - 1, 2, _BAR + 2, _INK))
        if row.ratio > 1:
            right = max(right, axis.x(row.target))
    return [*shapes, _text(right + 6, y + _BAR - 1.5, f"{number(row.ratio)}×", size=11)]


def _legend(colours: dict[int, str]) -> list[str]:
    entries = [(_BAR, c, f"{n} worker{'s' if n > 1 else ''}") for n, c in colours.items()]
    shapes = []
    for i, (width, colour, caption) in enumerate([*entries, (2, _INK, "target")]):
        x = 16 + 100 * i
        shapes += [_rectangle(x, 44, width, _BAR, colour), _text(x + width + 6, 54, caption)]
    return shapes


def _rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:g}" width="{width:.1f}" height="{height:g}" fill="{colour}"/>'


def _text(
    x: float, y: float, text: str, colour: str = _INK, size: int = 13, anchor: str = "start"
) -> str:
    style = f'fill="{colour}" font-size="{size}" text-anchor="{anchor}"'
    return f'<text x="{x:.1f}" y="{y:g}" {style}>{escape(text)}</text>'
