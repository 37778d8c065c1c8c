"""The one robustness figure that seaborn cannot draw."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evalbook.figures import label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_images(examples: pd.DataFrame, captions: Iterable[str]) -> "Figure":
    """Each row's `original_image` above its `perturbed_image`, both in the original's range of greys."""
    from matplotlib import pyplot

    captions = list(captions)
    letters = max(len(line) for caption in ["original", *captions] for line in caption.split("\n"))
    side = 0.05 + 0.066 * min(letters, 22)
    size = (side * len(examples), 2 * min(side, 0.9) + 0.6)
    figure, axes = pyplot.subplots(2, len(examples), figsize=size, layout="constrained", squeeze=False)
    for pair, row, caption in zip(axes.T, examples.itertuples(), captions, strict=True):
        titles = ("original", "\n".join(label(line, 22) for line in caption.split("\n")))
        for ax, image, title in zip(pair, (row.original_image, row.perturbed_image), titles, strict=True):
            ax.axis("off")
            if np.ndim(image):
                original = row.original_image.astype(float)
                scaled = np.atleast_3d(np.clip((image - original.min()) / (np.ptp(original) or 1), 0, 1))
                pixels = scaled[..., :3] if scaled.shape[2] in (3, 4) else scaled[..., 0]
                ax.imshow(pixels, cmap="gray", vmin=0, vmax=1, interpolation="none")
                ax.set_title(title, size=9)
    return figure
