"""The curves past their measured range. Nothing here carries a status."""

import numpy as np
import pandas as pd

from evalbook import text
from evalbook.analyses.of_scaling.evidence import claimed_curve, colours, labelled, tracks_of
from evalbook.errors import InputError, Missing
from evalbook.scaling.curves import FLAT, REACH, TOO_SHORT, Curve, reached_at
from evalbook.scaling.ladder import short
from evalbook.study import Study, once


@once
def _fits(study: Study, horizon: float) -> dict[str, Curve]:
    """The fit of each shown curve."""
    if not 1 < horizon <= REACH:
        raise InputError(f"horizon must be above 1 and at most {REACH:g}; got {horizon}.")
    tracks = tracks_of(study)
    fits = {name: fit for name in colours(study) if name in tracks.curves and (fit := tracks.fit(name))}
    if not fits:
        raise Missing("Supply two or more sizes that score above chance.")
    return fits


def forecast_lines(study: Study, horizon: float = 4) -> pd.DataFrame:
    """A row for each point of a drawing of the fits, out to `horizon` times each curve's largest budget.

    Columns: `curve`, `part` (as in `Curve.lines`), `budget`, `score`, `low`, `high`, `metric`, `resource`, `unit`.
    """
    tracks, parts = tracks_of(study), []
    for name, fit in _fits(study, horizon).items():
        lines = fit.lines(horizon)
        score, *ends = tracks.scale.score(lines[["error", "low", "high"]]).T
        score[: len(fit.x)] = tracks.curves[name]["score"]  # a perfect score is fitted as a small error
        low, high = np.sort(ends, axis=0)
        has_band = lines["low"].notna()
        lines = lines.assign(curve=name, score=score, low=low, high=high)
        lines.loc[~has_band, ["low", "high"]] = np.nan
        parts.append(lines[["curve", "part", "x", "score", "low", "high"]])
    return labelled(study, tracks, pd.concat(parts), "score", "low", "high")


def _caveats(name: str, fit: Curve) -> str:
    said = [f"The curve of {name} is {fault}. {words}" for fault, words in fit.faults.items()]
    if fit.broken.any():
        sizes = text.listing(map(short, fit.x[fit.broken]))
        said.append(f"{name} stands far off its own curve at {sizes}, which the fit leaves out.")
    if (miss := np.exp(fit.backtest_error[0])) > 1.5:
        said.append(f"In backtests, the error forecast for {name} was off by a factor of {miss:.2g}.")
    return " ".join(said)


def forecasts(study: Study, horizon: float = 4) -> pd.DataFrame:
    """A row for each shown curve: its `score` at `horizon` times its largest budget, in a 90% band (`low`, `high`).

    Also `exponent`, `too_short`, `caveats`, and the root mean squared log error in backtests of the fit
    (`fit_miss`) and of repeating the last value (`last_value_miss`).
    """
    ends = forecast_lines(study, horizon).query("part == 'forecast'").drop_duplicates("curve", keep="last")
    about = [
        {
            "curve": name,
            "exponent": np.nan if FLAT in fit.faults else fit.exponent,
            "fit_miss": fit.backtest_error[0],
            "last_value_miss": fit.backtest_error[1],
            "too_short": TOO_SHORT in fit.faults,
            "caveats": _caveats(name, fit),
        }
        for name, fit in _fits(study, horizon).items()
    ]
    return ends.drop(columns="part").merge(pd.DataFrame(about))


def forecast_crossovers(study: Study, horizon: float = 4) -> pd.DataFrame:
    """A row for each crossover with the claimed curve that the fits foresee: `winner`, `loser` and `budget`."""
    fits = {name: fit for name, fit in _fits(study, horizon).items() if fit.can_forecast}
    name, rows = claimed_curve(study), []
    own = fits.pop(name, None)
    for other, fit in fits.items():
        if own is None or (start := min(own.largest, fit.largest)) < max(own.x[0], fit.x[0]):
            continue
        sizes = start * np.geomspace(1, horizon, 33)
        lead = np.log(fit.predict(sizes)["estimate"] / own.predict(sizes)["estimate"]).to_numpy()
        if lead[0] * lead[-1] < 0:
            pair = (name, other) if lead[-1] > 0 else (other, name)
            rows.append((*pair, reached_at(sizes, lead * np.sign(lead[-1]), 0)))
    return pd.DataFrame(rows, columns=["winner", "loser", "budget"])
