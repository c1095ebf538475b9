"""The comparison as an SVG bar chart."""

import math
from collections.abc import Sequence

from benchmarks.comparison import Result

_COLOURS = {"SQLiteSession": "#d97706", "SessionDB": "#2563eb"}
_WIDTH, _PARITY_X, _PER_DOUBLING, _BAR, _TOP = 760, 250, 48, 13, 56


def _text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#111") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def draw(results: Sequence[Result]) -> str:
    """Bars grow right from parity where lcm-repo is quicker, on a logarithmic scale."""
    parts = [_text(16, 22, "Times quicker than the other store (logarithmic; the line is parity)")]
    for at, (peer, colour) in enumerate(_COLOURS.items()):
        parts.append(_text(_PARITY_X + 130 * at, 44, f"■ {peer}", colour=colour))
    y = _TOP
    for result in results:
        peers = [peer for peer in _COLOURS if peer in result.seconds]
        parts.append(_text(16, y + len(peers) * (_BAR + 2) / 2 + 3, result.work))
        for peer in peers:
            speedup = result.speedup_over(peer)
            length = math.log2(speedup) * _PER_DOUBLING
            parts.append(
                f'<rect x="{_PARITY_X + min(length, 0):.0f}" y="{y}" width="{abs(length):.0f}" '
                f'height="{_BAR}" fill="{_COLOURS[peer]}"/>'
            )
            parts.append(_text(_PARITY_X + max(length, 0) + 6, y + 11, f"{speedup:.3g}×"))
            y += _BAR + 2
        y += 10
    parts.append(f'<path d="M{_PARITY_X} {_TOP - 4}V{y}" stroke="#111"/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y + 10}" '
        'font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )
