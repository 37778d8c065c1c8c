"""Signs of contamination in scores alone, for models whose training data is secret."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from evalbook import text
from evalbook.contamination import plots
from evalbook.display import steady
from evalbook.errors import InputError
from evalbook.figures import draw_on, palette
from evalbook.inference.intervals import quantile, upper_tail
from evalbook.inference.line import fit_line, robust_residuals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_REFERENCES = 5
MOST_LEAKED = 0.4  # of the models; a leak that more of them share sets the line
MIN_GROUP = 4  # models released before the date, and after it


@dataclass(frozen=True, eq=False, repr=False)
class TwinTest:
    """Each model's public score, against what the other models make of its score on a fresh twin."""

    table: pd.DataFrame
    """Index `model`: `fresh`, `public`, `expected`, `excess` (public less expected, signed so that more is
    better) with `low` and `high`, and a one-sided `p_value`, not corrected for the number of models."""

    @property
    def suspects(self) -> list[str]:
        """The models that do better than expected beyond noise, allowing for how many were tested."""
        return list(self.table.index[self.table["p_value"] < 0.025 / len(self.table)])

    def __repr__(self) -> str:
        who = text.listing(self.suspects) or "none"
        return f"Of {len(self.table)} models, better in public than on the fresh twin beyond noise: {who}."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the public scores against the fresh ones."""
        return draw_on(ax, plots.twins, self.table, palette(self.suspects))


def _references(x: np.ndarray, y: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The models to draw the line through: all but a group that is far above it, whose members hide each other.

    As in Rosner's test, the largest group is sought whose least extreme member is beyond the rest.
    """
    order, most = np.argsort(steady(-robust_residuals(x, y)), kind="stable"), int(MOST_LEAKED * len(x))
    # Cutting the top off an honest table narrows its scatter: often in a long one, and by much in a short one.
    bar = min(0.002, 0.2 / len(x), len(x) / 20_000)
    for size in range(min(most, len(x) - MIN_REFERENCES), 1, -1):
        used = ~np.isin(np.arange(len(x)), order[:size])
        if len(set(x[used])) < 3:
            continue
        line = fit_line(x, y, used, variance)
        if (upper_tail(line.miss / line.stderr, used.sum() - 2)[~used] < bar).all():
            return used
    return np.ones(len(x), bool)


def twin_test(
    public: pd.Series, fresh: pd.Series, ceiling: float = np.nan, sign: float = 1.0, chance: float | None = None
) -> TwinTest:
    """Predict each model's public score from its fresh one by a line through the others that are not far above it.

    Scores that are shares of `ceiling` are compared in logits, and none is expected below `chance`. `sign` is −1
    where lower is better. The interval is the line's prediction interval, so it counts the noise of items and the
    ordinary scatter of models.
    """
    both = pd.DataFrame({"fresh": fresh, "public": public}).dropna().rename_axis("model")
    if len(both) <= MIN_REFERENCES or both["fresh"].nunique() < 3:
        raise InputError(
            f"needs more than {MIN_REFERENCES} models with scores on both tasks, and some spread among them."
        )
    share = np.isfinite(ceiling)
    # Shares are pulled in a little, so that a score of 0 or 1 has a logit.
    x, y = (special.logit(0.005 + 0.99 * both / ceiling) if share else both).to_numpy(float).T

    def back(values: np.ndarray) -> np.ndarray:
        return np.clip((special.expit(values) - 0.005) / 0.99, 0, 1) * ceiling if share else values

    # On the same items, a logit is noisier towards 0 and 1, by 1 / (p (1 − p)).
    variance = np.cosh(x / 2) ** 2 + np.cosh(y / 2) ** 2 if share else np.ones(len(x))
    used = _references(sign * x, sign * y, variance)
    line, df = fit_line(x, y, used, variance), used.sum() - 2 - used
    expected, trend, half = y - line.miss, y - line.residual, sign * quantile(df, 0.95) * line.stderr
    if share and chance:
        floor = special.logit(0.005 + 0.99 * chance)
        expected, trend = (sign * np.maximum(sign * each, floor) for each in (expected, trend))
    both["expected"] = back(expected)
    for name, predicted in (("excess", expected), ("low", expected + half), ("high", expected - half)):
        both[name] = sign * (both["public"] - back(predicted))
    both["p_value"] = upper_tail(sign * (y - expected) / line.stderr, df)
    both["trend"] = back(trend)
    if share:
        # Near chance the line flattens, and there a model must also score clearly better in public than afresh.
        low = (sign * y < np.quantile(sign * y[used], 0.1)) & (sign * y < 0)
        unknown = low & (sign * (y - x) < np.median(line.stderr)) & (both["low"] > 0)
        both.loc[unknown, ["low", "p_value"]] = 0.0, 0.5
    return TwinTest(both.loc[steady(-both["excess"]).sort_values(kind="stable").index])


@dataclass(frozen=True, eq=False, repr=False)
class ReleaseEffect:
    """How much higher newer models score than older ones of the same compute."""

    effect: float
    low: float
    high: float
    table: pd.DataFrame
    """Index `model`: `flops`, `newer`, `score` and `fitted`."""

    def __repr__(self) -> str:
        return f"At equal compute, newer models differ from older ones by {text.estimate(self.effect, self.low, self.high)}."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the scores against compute, with a line for older and for newer models."""
        return draw_on(ax, plots.releases, self.table)


def release_effect(
    score: pd.Series, flops: pd.Series, newer: pd.Series, family: pd.Series | None = None
) -> ReleaseEffect:
    """Fit score = floor + α·max(0, log compute − c) + θ·newer, after Dominguez-Olmedo, Dorner and Hardt.

    θ gets a jackknife interval that leaves out one `family` (else one model) at a time and fits c again.
    """
    table = pd.DataFrame({"flops": flops, "newer": newer, "score": score}).dropna().rename_axis("model")
    table = table[table["flops"] > 0].astype({"newer": bool})
    names = table.index.to_series()
    families = names if family is None else family.reindex(table.index).astype(object).fillna(names)
    unit, new = pd.factorize(families)[0], table["newer"].to_numpy()
    x, y = np.log10(table["flops"].to_numpy(float)), table["score"].to_numpy(float)
    fewest = min(len(set(unit[new])), len(set(unit[~new])))
    enough = min(new.sum(), (~new).sum()) >= MIN_GROUP and fewest >= 2
    if not enough or x[new].min() >= x[~new].max() or x[~new].min() >= x[new].max():
        raise InputError(
            f"needs {MIN_GROUP} older and {MIN_GROUP} newer models, of several families, with overlapping compute."
        )
    knees = np.linspace(x.min(), np.quantile(x, 0.8), 25)
    design = np.stack(np.broadcast_arrays(1.0, np.maximum(0, x - knees[:, None]), new), axis=-1)
    products = (np.einsum("kni,knj->nkij", design, design), np.einsum("kni,n->nki", design, y))
    # The normal equations of all models, then without each unit in turn.
    gram, moment = (
        each.sum(0) - np.stack([each[unit == u].sum(0) for u in range(-1, unit.max() + 1)]) for each in products
    )
    fits = (np.linalg.pinv(gram, hermitian=True) @ moment[..., None])[..., 0]
    knee = steady((fits * moment).sum(-1)).argmax(axis=1)
    effects = fits[np.arange(len(fits)), knee, 2]
    half = float(quantile(fewest - 1, 0.95) * np.sqrt((len(effects) - 2) * effects[1:].var()))
    effect = float(effects[0])
    return ReleaseEffect(
        effect, effect - half, effect + half, table.assign(fitted=design[knee[0]] @ fits[0, knee[0]])
    )
