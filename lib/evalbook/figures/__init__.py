"""Figures: one look, one colour a model, and drawings that several pillars share.

A drawing is a module-level function of an Axes and finished numbers. It imports seaborn inside its body, so
that a run whose figures are cached never loads it.
"""

from evalbook.figures.canvas import Plot, draw_on, render, without_title
from evalbook.figures.drawings import heatmap, intervals, lines, rows_height
from evalbook.figures.style import GREY, INK, STATUS_COLOURS, label, legend, palette
from evalbook.figures.tidy import plot_bands, plot_intervals

__all__ = [
    "GREY",
    "INK",
    "STATUS_COLOURS",
    "Plot",
    "draw_on",
    "heatmap",
    "intervals",
    "label",
    "legend",
    "lines",
    "palette",
    "plot_bands",
    "plot_intervals",
    "render",
    "rows_height",
    "without_title",
]
