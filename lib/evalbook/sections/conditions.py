"""Page one's figure: the gap under every condition, as rows of a page or of a matplotlib figure.

On a page the labels are text and each row's marks are an image without a size of its own, so the figure fits any
screen, and needs no plotting library.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from evalbook import text
from evalbook.checks import FAILS, HOLDS, INCONCLUSIVE, NOT_TESTED, Check
from evalbook.display import steady
from evalbook.figures import INK, label
from evalbook.figures.canvas import WIDTH
from evalbook.inference.gaps import UNITS, WON
from evalbook.sections.section import svg_address
from evalbook.sections.tables import escape

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NAMED, MAX_NAMED_FAILURES = 6, 4
# Mid tones, for a light page and a dark one. A shape tells the status too.
COLOURS = {HOLDS: "#2a9461", FAILS: "#e0443a", INCONCLUSIVE: "#b88a12", NOT_TESTED: "#888888"}
SIGNS = {HOLDS: "●", FAILS: "✕", INCONCLUSIVE: "○", NOT_TESTED: "□"}
_MANY = {
    FAILS: "more fail",
    INCONCLUSIVE: "are inconclusive",
    HOLDS: "checks hold",
    NOT_TESTED: "have unknown noise",
}
_PLAIN = {
    "unflagged items": "items not found in training data",
    "joint rank bounds": "allowing for all pairs of models",
}


@dataclass(frozen=True)
class Row:
    """One check by name, or several with one status."""

    label: str
    status: str
    value: str
    marks: tuple[tuple[float, float, float], ...]
    """Gap, low and high in display units, smallest first."""
    rival: str = ""
    """Whom it is against, where that is not the headline's rival."""


def _mark(check: Check) -> tuple[float, float, float]:
    gap, low, high = (UNITS[check.unit][0] * (each or 0.0) for each in (check.gap, check.low, check.high))
    if check.unit in WON:  # its sentence gives the share won
        gap, low, high = (50 + each / 2 for each in (gap, low, high))
    return (gap, low, high) if math.isfinite(high - low) else (gap, gap, gap)


def _value(check: Check) -> str:
    """With the digits of its sentence."""
    gap, low, high = _mark(check)
    return text.estimate(gap, low, high if low < high else math.inf).partition(" (")[0]


def rows_of(checks: Sequence[Check], headline: Check, apart: Collection[str] = ()) -> list[Row]:
    """A row for each check. Of many, the worst failures keep theirs, and the rest share one for each status.

    The gaps of those named in `apart`, or in another unit than the headline's, are not on the figure's scale.
    A copy of the headline is not drawn either: its interval is not the one that it was judged by.
    """

    def drawn(check: Check) -> bool:
        alike = UNITS[check.unit][1] == UNITS[headline.unit][1]
        return check.gap is not None and check.own and alike and check.name not in apart

    def row(several: Sequence[Check]) -> Row:
        first, shown = several[0], sorted(filter(drawn, several), key=lambda check: steady(_mark(check)[0]))
        rival = first.rival if len(several) == 1 and first.rival != headline.rival else None
        if len(several) > 1:
            name = f"{len(several):,} {_MANY[first.status]}"
            name += f" ({len(several) - len(shown):,} not drawn)" if len(shown) < len(several) else ""
        else:
            name = f"over {first.rival}" if first is headline else _PLAIN.get(first.name, first.name)
            name += (
                ""
                if shown or not first.own
                else " (has no gap)"
                if first.gap is None
                else " (on another scale)"
            )
        value = " to ".join(dict.fromkeys(map(_value, shown[:1] + shown[-1:])))
        return Row(name, first.status, value, tuple(map(_mark, shown)), rival or "")

    tried = [check for check in checks if check.status != NOT_TESTED or check.gap is not None]
    if len(tried) <= MAX_NAMED:
        return [row([check]) for check in tried]
    by_status = {status: [check for check in tried if check.status == status] for status in _MANY}
    failed = sorted(by_status[FAILS], key=lambda check: steady(check.gap or 0))
    by_status[FAILS] = failed[MAX_NAMED_FAILURES:]
    return [row([each]) for each in failed[:MAX_NAMED_FAILURES]] + [row(s) for s in by_status.values() if s]


@dataclass(frozen=True)
class Chart:
    """Rows by heading, the headline's first, on one axis."""

    rows: Mapping[str, Sequence[Row]]
    axis_label: str
    margin: float = 0.0
    """How far the claim's margin lies from `level`."""
    level: float = 0.0
    """Where the two models tie: zero, or half of the tasks won."""

    @property
    def _marks(self) -> np.ndarray:
        marks = [mark for rows in self.rows.values() for row in rows for mark in row.marks]
        return np.array(marks, float).reshape(-1, 3)

    @property
    def limits(self) -> tuple[float, float]:
        """Room for most gaps. One collapse must not squeeze all the others into a dot, so it goes off the scale."""
        marks = self._marks - self.level
        if not len(marks):
            return -1.0, 1.0
        reach = 4 * max(np.quantile(np.abs(marks).max(1), 0.75), np.abs(marks[0]).max(), abs(self.margin))
        low, high = np.clip([min(marks.min(), self.margin, 0), max(marks.max(), self.margin, 0)], -reach, reach)
        room = 0.06 * (high - low) or 1.0
        return float(self.level + low - room), float(self.level + high + room)

    @property
    def clipped(self) -> bool:
        (low, high), gaps = self.limits, self._marks[:, 0]
        return bool(((gaps < low) | (gaps > high)).any())

    def _at(self, values: object) -> np.ndarray:
        low, high = self.limits
        return np.clip(100 * (np.asarray(values, float) - low) / (high - low), 0, 100).round(1)

    def _lines(self) -> str:
        zero, margin = self._at([self.level, self.level + self.margin])
        line = '<line x1="{0}%" x2="{0}%" y2="100%" stroke="#888" {1}/>'
        return line.format(zero, "") + (line.format(margin, 'stroke-dasharray="2"') if self.margin else "")

    def _drawn(self, row: Row) -> str:
        colour, one, parts = COLOURS[row.status], len(row.marks) == 1, [self._lines()]
        for i, (gap, low, high) in enumerate(self._at(row.marks)):
            y = f"{12 + 76 * (i + 0.5) / len(row.marks):.1f}%"
            bar = 'stroke-width="2"' if one else 'opacity=".45"'
            if one:  # leads the eye from the name to the number
                parts.append(f'<line x2="100%" y1="{y}" y2="{y}" stroke="#888" opacity=".18"/>')
            parts.append(f'<line x1="{low}%" x2="{high}%" y1="{y}" y2="{y}" stroke="{colour}" {bar}/>')
            if gap in (0, 100):
                shape = f'<path d="M0 0l{9 if gap == 0 else -9} -5v10z" fill="{colour}"/>'
            elif not one:
                shape = f'<circle r="1.7" fill="{colour}"/>'
            elif row.status == FAILS:
                shape = f'<path d="M-4-4l8 8M-4 4l8-8" stroke="{colour}" stroke-width="2.4"/>'
            else:
                kind = (
                    'rect x="-3" y="-3" width="6" height="6"' if row.status == NOT_TESTED else 'circle r="3.6"'
                )
                shape = f'<{kind} fill="{colour if row.status == HOLDS else "#fff"}" stroke="{colour}" stroke-width="1.5"/>'
            parts.append(f'<svg x="{gap}%" y="{y}" overflow="visible">{shape}</svg>')
        return "".join(parts)

    def html(self, heading: str) -> str:
        """The rows under one heading."""
        lines = []
        for row in self.rows.get(heading, ()):
            strong = "font-weight:700" if row.status == FAILS else ""
            sign = f'<span style="color:{COLOURS[row.status]}">{SIGNS[row.status]}</span>'
            height = min(19 + 1.2 * max(len(row.marks) - 1, 0), 56)
            against = f' <small style="font-weight:400">against {escape(row.rival)}</small>' * bool(row.rival)
            lines.append(
                _line(f"{sign} {escape(row.label)}{against}", self._drawn(row), row.value, height, strong)
            )
        return "".join(lines)

    def axis_html(self) -> str:
        if not len(self._marks):
            return ""
        low, high = self.limits
        power = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= (high - low) / 5)
        ticks = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
        parts = ['<line x2="100%" stroke="#888" stroke-width="2"/>']
        for tick, x in zip(ticks, self._at(ticks), strict=True):
            side = "start" if x < 5 else "end" if x > 95 else "middle"
            parts.append(f'<line x1="{x}%" x2="{x}%" y2="5" stroke="#888"/>')
            parts.append(f'<text x="{x}%" y="17" text-anchor="{side}">{text.number(tick)}</text>')
        axis = f'<g font-family="sans-serif" font-size="12" fill="#808080">{"".join(parts)}</g>'
        return _line(escape(self.axis_label), axis, "", 21, "font-style:italic;margin-top:4px", "axis")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from matplotlib import pyplot

        names, places, top, ends = list[tuple[str, bool]](), [], 0.0, self.limits
        ax = ax or pyplot.subplots(layout="constrained")[1]
        for heading, rows in self.rows.items():
            for row in [Row(text.capital(heading), "", "", ()), *rows] if rows else ():
                height, one = min(1 + 0.06 * max(len(row.marks) - 1, 0), 3), len(row.marks) == 1
                names.append((label(row.label, 32), not row.status))
                places.append(top + height / 2)
                if row.marks:
                    gap, low, high = np.array(row.marks).T
                    y, colour = (
                        top + height * (0.1 + 0.8 * (np.arange(len(gap)) + 0.5) / len(gap)),
                        COLOURS[row.status],
                    )
                    ax.hlines(
                        y, low, high, colors=colour, linewidth=1.8 if one else 0.6, alpha=1 if one else 0.5
                    )
                    look: dict[str, Any] = {
                        "color": colour,
                        "markersize": 6 if one else 2,
                        "linestyle": "",
                        "clip_on": False,
                    }
                    face = "white" if one and row.status not in (HOLDS, FAILS) else colour
                    shape = {FAILS: "X", NOT_TESTED: "s"}.get(row.status, "o")
                    for marker, which in (
                        (shape, gap == gap.clip(*ends)),
                        ("<", gap < ends[0]),
                        (">", gap > ends[1]),
                    ):
                        if which.any():
                            ax.plot(
                                gap.clip(*ends)[which], y[which], marker=marker, markerfacecolor=face, **look
                            )
                    ax.annotate(
                        row.value, (1.03, places[-1]), xycoords=("axes fraction", "data"), va="center", size=9
                    )
                top += height
        ax.axvline(self.level, color=INK, linewidth=0.8)
        if self.margin:
            ax.axvline(self.level + self.margin, color=INK, linewidth=0.8, linestyle=":")
        ax.set_yticks(places, [name for name, _ in names])
        for tick, (_, bold) in zip(ax.get_yticklabels(), names, strict=True):
            tick.set_fontweight("bold" if bold else "normal")
        ax.set(
            xlim=ends,
            ylim=(top or 1, 0),
            xlabel=f"{label(self.axis_label)} against the hardest rival, 95% interval",
        )
        ax.grid(visible=False, axis="y")
        if len(ax.figure.axes) == 1:
            ax.figure.set_size_inches(WIDTH, 0.7 + 0.19 * top)  # type: ignore[union-attr]
        return ax


def _line(name: str, drawing: str, value: str, height: float, style: str, kind: str = "condition") -> str:
    picture = svg_address(f'<svg xmlns="http://www.w3.org/2000/svg">{drawing}</svg>')
    return (
        f'<div class="{kind}" style="display:flex;font-size:13px;line-height:1.25;{style}">'
        f'<div style="width:36%;align-self:center;padding-right:6px;overflow-wrap:anywhere">{name}</div>'
        f'<div style="flex:1;position:relative;min-height:{height:.0f}px">'
        f'<img alt="" src="{picture}" style="position:absolute;left:0;top:0;width:100%;height:100%;margin:0"></div>'
        f'<div style="width:13%;align-self:center;text-align:right">{value}</div></div>\n'
    )
