"""Bar charts as inline SVG, so that a report needs no script and no other file."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_LABELS, _PLOT, _VALUES, _ROW = 150, 260, 60, 22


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
    size = f"0 0 {_LABELS + _PLOT + _VALUES} {len(bars) * _ROW}"
    return (
        f"<figure><figcaption>{escape(title)}</figcaption>"
        f'<svg viewBox="{size}" role="img" aria-label="{escape(title)}">'
        f"{''.join(rows)}</svg></figure>"
    )
