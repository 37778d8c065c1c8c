"""Turn a drawing into a file, or draw it on a user's axes."""

import io
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from evalbook.figures.style import label, styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH = 8.0  # inches


@dataclass(frozen=True)
class Plot:
    """A figure that is not drawn yet. It is cached by its content, so `draw` must hold all of its inputs."""

    draw: partial[Any]
    """Called with one Axes or, where there are `panels`, with a list of that many."""
    height: float = 3.2
    panels: int | None = None
    columns: int = 3
    share_x: bool = False
    share_y: bool = False


def _title_lines(title: str) -> tuple[list[str], float]:
    lines = textwrap.wrap(title, 88)
    return lines, 0.2 * len(lines) + 0.1


def undated(suffix: str) -> dict[str, Any] | None:
    """A file's metadata, without what would change its bytes from run to run."""
    return {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}.get(suffix)


def render(plot: Plot, title: str, suffix: str = "svg") -> bytes:
    """The figure under its title, as SVG, PDF or PNG. The same inputs give the same bytes."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    lines, band = _title_lines(title)
    height = plot.height + band
    with styled(), rc_context({"text.parse_math": True}):
        figure = Figure(figsize=(WIDTH, height))
        figure.set_layout_engine("constrained", rect=(0, 0, 1, plot.height / height))
        if plot.panels is None:
            plot.draw(figure.subplots())
        else:
            columns = min(plot.columns, plot.panels)
            shape = (-(-plot.panels // columns), columns)
            axes = list(figure.subplots(*shape, sharex=plot.share_x, sharey=plot.share_y, squeeze=False).flat)
            for spare in axes[plot.panels :]:
                spare.remove()
            plot.draw(axes[: plot.panels])
        heading = "\n".join(label(line, 200) for line in lines)
        figure.text(0.01, 1 - 0.05 / height, heading, va="top", weight="bold", size=10, in_layout=False)
        stream = io.BytesIO()
        figure.savefig(stream, format=suffix, dpi=130, metadata=undated(suffix))
    return stream.getvalue()


def without_title(svg: str, plot: Plot, title: str) -> str:
    """The SVG cropped below its title, for a page that shows the title as text."""
    top, width, height = 72 * _title_lines(title)[1], 72 * WIDTH, 72 * plot.height
    frame = f'width="{width:g}pt" height="{height:g}pt" viewBox="0 {top:g} {width:g} {height:g}"'
    return re.sub(r'width="[^"]*" height="[^"]*" viewBox="[^"]*"', frame, svg, count=1)


def draw_on(ax: "Axes | None", draw: Callable[..., object], *args: Any, **options: Any) -> "Axes":
    """What a result's `plot(ax=None)` calls: draw on the user's axes, or on a new figure."""
    with styled():
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=(WIDTH, 4), layout="constrained")[1]
        draw(ax, *args, **options)
    return ax
