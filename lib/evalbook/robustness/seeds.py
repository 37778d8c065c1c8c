"""Underspecification: trained copies that tie on clean data and come apart under stress."""

import numpy as np
import pandas as pd
from scipy import special

from evalbook import scores
from evalbook.errors import InputError
from evalbook.inference.units import ceiling_of, entry
from evalbook.robustness.trials import CLEAN

_CELL = ["model", "task", "metric", "variant", "severity"]
FEWEST = 3  # seeds


def _from_items(rows: pd.DataFrame) -> tuple[np.ndarray, float, float]:
    """Each seed's score, and the variance that item noise gives it with its degrees of freedom.

    The noise is the seed-by-item interaction of a two-way analysis of variance: what all seeds find hard
    cancels. Clusters count as one unit each.
    """
    (seed, seeds), (item, items) = (pd.factorize(rows[name].array.codes) for name in ("seed", "item"))
    cell, shape = seed * len(items) + item, (len(seeds), len(items))
    count = np.bincount(cell, minlength=np.prod(shape)).reshape(shape)
    shared = count.all(axis=0)
    values = np.bincount(cell, rows["score"], count.size).reshape(shape)[:, shared] / count[:, shared]
    unit = -2 - np.arange(len(items))
    if "cluster" in rows:
        unit[item] = np.where(rows["cluster"].isna(), unit[item], rows["cluster"].array.codes)
    unit, units = pd.factorize(unit[shared])
    if len(units) < 2:
        return rows.groupby("seed")["score"].mean().to_numpy(), np.nan, np.nan
    residuals = values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()
    squares = sum(np.square(np.bincount(unit, each)).sum() for each in residuals)
    df = (len(seeds) - 1) * (len(units) - 1)
    return values.mean(axis=1), squares / df * len(units) / shared.sum() ** 2, df


def _from_totals(rows: pd.DataFrame, top: float) -> tuple[np.ndarray, float, float]:
    """The same from aggregates. Taking the seeds' errors as independent can only overstate the noise."""
    means = rows.groupby("seed")["score"].mean().to_numpy()
    given = rows.reindex(columns=["n", "stderr"])
    binomial = means.mean() * (top - means.mean()) / given["n"].mean()
    stated = (given["stderr"].where(given["stderr"] > 0) ** 2).mean()
    return means, binomial if np.isnan(stated) else stated, np.inf


def pairings_won(leads: np.ndarray) -> dict[str, float]:
    """Wins less losses, as a share of one model's copies × another's: `gap`, `centre`, `stderr` and `n`.

    The noise is that of Mann and Whitney's test or, against a single copy, of the sign test.
    """
    gap, (few, many) = float(np.sign(leads.round(9)).mean()), sorted(leads.shape)
    variance = (few + many + 1) / (3 * few * many) if few > 1 else 1 / many
    centre = np.sign(gap) * max(abs(gap) - 1 / leads.size, 0)  # the correction for continuity
    return {"gap": gap, "centre": centre, "stderr": variance**0.5, "n": few if few > 1 else many}


def seed_spread(table: pd.DataFrame) -> pd.DataFrame:
    """How far the trained copies of each model differ, on each task under each variant and severity.

    Columns: `seeds`; their `mean`, `lowest` and `highest` score; the standard deviation `spread`; `noise`, the
    part that a finite test set explains; `p_value`, that it explains all; `clean_spread`; `beyond_noise`,
    after correcting for all rows; and `underspecified`: the seeds tie on clean data, and here they spread beyond
    noise by more than their whole clean spread.
    """
    rows = scores.as_scores(table)
    if "seed" not in rows:
        raise InputError("the scores have no `seed` column.")
    rows = scores.final(rows[rows["score"].notna() & rows["seed"].notna()])
    rows = rows.assign(severity=rows.get("severity", np.nan)).filter(
        [*scores.KEY, "cluster", "score", "n", "stderr"]
    )
    tops = {
        key: ceiling_of(entry(*key), own.to_numpy()) for key, own in rows.groupby(["task", "metric"])["score"]
    }
    found = []
    for cell, own in rows.groupby(_CELL, dropna=False):
        if "item" in own and own["item"].notna().any():
            means, noise, df = _from_items(own[own["item"].notna()])
        else:
            means, noise, df = _from_totals(own, tops[cell[1:3]])
        if len(means) >= FEWEST:
            variance, k = means.var(ddof=1), len(means) - 1
            ratio = variance / max(noise, 1e-24) if variance > 1e-20 else 0.0
            p = np.nan if np.isnan(noise) else special.fdtrc(k, min(df, 1e9), ratio)
            found.append((*cell, k + 1, means.mean(), means.min(), means.max(), variance**0.5, noise**0.5, p))
    columns = [*_CELL, "seeds", "mean", "lowest", "highest", "spread", "noise", "p_value"]
    result = pd.DataFrame(found, columns=columns)
    task = [result[name] for name in ("model", "task", "metric")]
    clean = result["spread"].where(result["variant"] == CLEAN).astype(float)
    result["clean_spread"] = clean.groupby(task).transform("max")
    beyond = result["p_value"] < 0.05 / max(len(result), 1)
    wider = result["spread"] ** 2 - result["noise"] ** 2 > result["clean_spread"] ** 2
    apart = (beyond & (result["variant"] == CLEAN)).groupby(task).transform("any")
    return result.assign(beyond_noise=beyond, underspecified=beyond & wider & ~apart).set_index(_CELL)
