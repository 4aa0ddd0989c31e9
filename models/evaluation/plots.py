"""Charts as inline SVG, so that a report needs no script and no other file."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

_LABELS, _PLOT, _VALUES, _ROW = 150, 260, 60, 22
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 470, 220, 44, 36, 30, 24
_GRID_LINES, _MOST_LABELS = 4, 5


class Bar(NamedTuple):
    label: str
    value: float
    margin: float = 0.0


def bar_chart(title: str, bars: Sequence[Bar], highlight: str = "auto") -> str:
    """One horizontal bar a row from zero, with a whisker for its interval."""
    scale = _PLOT / (max(bar.value + bar.margin for bar in bars) or 1)
    rows = []
    for position, (label, value, margin) in enumerate(bars):
        middle = position * _ROW + _ROW // 2
        low, high = (_LABELS + max(value + sign * margin, 0) * scale for sign in (-1, 1))
        rows.append(
            f'<text x="{_LABELS - 8}" y="{middle + 4}" text-anchor="end">{escape(label)}</text>'
            f'<rect x="{_LABELS}" y="{middle - 7}" width="{value * scale:.1f}" height="14" rx="2" '
            f'class="{"lead" if label == highlight else "bar"}"/>'
            f'<line x1="{low:.1f}" x2="{high:.1f}" y1="{middle}" y2="{middle}"/>'
            f'<text x="{high + 6:.1f}" y="{middle + 4}">{value:.4f}</text>'
        )
    return _figure(title, _LABELS + _PLOT + _VALUES, len(bars) * _ROW, rows)


def line_chart(title: str, labels: Sequence[str], lines: Mapping[str, Sequence[float]]) -> str:
    """A value at each label for each line, from zero. The first line leads; others are dashed."""
    top = 1.1 * max(max(values) for values in lines.values()) or 1
    step = (_WIDTH - _LEFT - _RIGHT) / max(len(labels) - 1, 1)

    def height(value: float) -> float:
        return _HEIGHT - _BOTTOM - value / top * (_HEIGHT - _BOTTOM - _TOP)

    parts = []
    for value in (top * n / _GRID_LINES for n in range(_GRID_LINES + 1)):
        y = height(value)
        parts.append(
            f'<line class="rule" x1="{_LEFT}" x2="{_WIDTH - _RIGHT}" y1="{y:.1f}" y2="{y:.1f}"/>'
            f'<text x="{_LEFT - 8}" y="{y + 4:.1f}" text-anchor="end">{value:.3f}</text>'
        )
    for place in range(0, len(labels), -(-len(labels) // _MOST_LABELS)):
        parts.append(
            f'<text x="{_LEFT + place * step:.1f}" y="{_HEIGHT - 6}" text-anchor="middle">'
            f"{escape(labels[place])}</text>"
        )
    for number, (name, values) in enumerate(lines.items()):
        points = [(_LEFT + place * step, height(value)) for place, value in enumerate(values)]
        key = _LEFT + 100 * number
        dots = "".join(
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3"><title>{escape(label)}: {value:.4f}</title>'
            "</circle>"
            for (x, y), label, value in zip(points, labels, values, strict=True)
        )
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        parts.append(
            f'<g class="series {"other" if number else "first"}"><polyline points="{path}"/>{dots}'
            f'<polyline points="{key},10 {key + 24},10"/></g>'
            f'<text x="{key + 30}" y="14">{escape(name)}</text>'
        )
    return _figure(title, _WIDTH, _HEIGHT, parts)


def _figure(title: str, width: int, height: int, parts: Sequence[str]) -> str:
    return (
        f"<figure><figcaption>{escape(title)}</figcaption>"
        f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(title)}">'
        f"{''.join(parts)}</svg></figure>"
    )
