"""The joint law L = E + A/N^α + B/D^β of Hoffmann et al. (2022), and the best split of a compute budget."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evalbook import text
from evalbook.errors import InputError
from evalbook.scaling.curves import positive

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DELTA = 1e-3  # where the Huber loss on ln L turns from a square to a line
NAMES = ("E", "A", "B", "alpha", "beta")
MIN_RUNS = 6
SURE_RUNS, SURE_GROUPS = 9, 5  # with fewer, most resamples fit exactly and the intervals are too narrow
_CELLS = 30_000  # resamples × runs handled at once, to stay in the processor's cache


def _terms(theta: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """3 × fits × runs: the law's three terms. `theta` is fits × (ln E, ln A, ln B, α, β) for centred `logs`."""
    exponent = np.empty((3, len(theta), logs.shape[1]))
    exponent[0] = theta[:, :1]
    exponent[1:] = theta.T[1:3, :, None] - theta.T[3:, :, None] * logs[:, None]
    return np.exp(np.minimum(exponent, 200, out=exponent), out=exponent)


def _huber(residual: np.ndarray, counts: np.ndarray, delta: float) -> np.ndarray:
    slope = residual.clip(-delta, delta)
    return np.asarray(np.einsum("ij,ij->i", counts * slope, residual - slope / 2))


def _descend(
    theta: np.ndarray, logs: np.ndarray, z: np.ndarray, counts: np.ndarray, tolerance: float
) -> np.ndarray:
    """Minimise the summed Huber loss from each start, with each row of `counts` as the runs' weights.

    Reweighted least squares is safe but crawls on this nearly absolute loss, and Newton's steps are quick but
    overshoot. So each fit blends the two, and moves towards Newton's for as long as its loss falls.
    """
    theta, live = theta.copy(), np.arange(len(theta))
    terms = _terms(theta, logs)
    residual = np.log(terms.sum(axis=0)) - z
    loss, caution = _huber(residual, counts, DELTA), np.full(len(theta), 0.3)
    for _ in range(400):
        jacobian = np.empty((len(live), 5, len(z)))
        np.divide(terms, terms.sum(axis=0), out=jacobian[:, :3].transpose(1, 0, 2))
        np.multiply(jacobian[:, 1:3], -logs, out=jacobian[:, 3:])
        size = np.abs(residual)
        weight = counts * np.where(size < DELTA, 1, np.minimum(caution, 1)[:, None] * DELTA / (size + 1e-300))
        curvature = (jacobian * weight[:, None]) @ jacobian.transpose(0, 2, 1)
        gradient = jacobian @ (counts * residual.clip(-DELTA, DELTA))[..., None]
        curvature += np.eye(5) * (1e-10 * np.maximum(caution, 1) ** 4)[:, None, None]
        step = np.linalg.solve(curvature, gradient)
        tried = theta[live] - step[..., 0].clip(-2, 2)
        new_terms = _terms(tried, logs)
        new_residual = np.log(new_terms.sum(axis=0) + 1e-300) - z
        new_loss = _huber(new_residual, counts, DELTA)
        better = new_loss < loss
        theta[live[better]], loss = tried[better], np.where(better, new_loss, loss)
        terms[:, better], residual[better] = new_terms[:, better], new_residual[better]
        promised = (step * gradient).sum(axis=(1, 2))
        going = (promised > tolerance * loss + 1e-22) & (caution < 1e5)
        caution = np.where(better, np.maximum(caution / 3, 1e-4), caution * 5)
        if not going.any():
            break
        if not going.all():
            live, terms, residual, counts = live[going], terms[:, going], residual[going], counts[going]
            loss, caution = loss[going], caution[going]
    return theta


def _starts(logs: np.ndarray, z: np.ndarray, count: int = 4) -> np.ndarray:
    """The best points of a grid of (α, β), where E, A and B follow by linear least squares on relative error."""
    grid = np.geomspace(0.04, 1.6, 12)
    exponents = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    design = _terms(np.c_[np.zeros((len(exponents), 3)), exponents], logs).transpose(1, 0, 2) / np.exp(z)
    linear = np.linalg.solve(
        design @ design.transpose(0, 2, 1) + 1e-9 * np.eye(3), design.sum(axis=2)[..., None]
    )
    theta = np.c_[np.log(np.maximum(linear[..., 0], 1e-2)), exponents]
    residual = np.log(_terms(theta, logs).sum(axis=0)) - z
    return np.asarray(theta[np.argsort(np.abs(residual).sum(axis=1))[:count]])


@dataclass(frozen=True, eq=False, repr=False)
class JointLaw:
    """A fit of loss against parameters and tokens. Made by `fit_joint`."""

    runs: pd.DataFrame
    """`params`, `tokens`, `loss` and the `group` with which each is resampled."""
    estimate: pd.Series
    draws: pd.DataFrame
    """The estimate on each resample of the runs."""
    objective: float
    """The summed Huber loss of ln L."""
    seed: int

    @cached_property
    def table(self) -> pd.DataFrame:
        """`estimate`, `low` and `high` (95%) and `stderr` of E, A, B, alpha and beta."""
        low, high = self.draws.quantile([0.025, 0.975]).to_numpy()
        return pd.DataFrame({"estimate": self.estimate, "low": low, "high": high, "stderr": self.draws.std()})

    @cached_property
    def faults(self) -> tuple[str, ...]:
        """Why these runs cannot separate the effect of parameters from that of tokens; empty if they can."""
        logs, found = np.log10(self.runs[["params", "tokens"]]), []
        for column, noun in (("params", "model sizes"), ("tokens", "token counts")):
            if np.ptp(logs[column]) < 0.999:
                found.append(f"The {noun} lie within one power of ten.")
            elif logs[column].nunique() < 3:
                found.append(f"There are only two {noun}.")
        if not found and logs.corr().iloc[0, 1] ** 2 > 0.99:
            found.append("Tokens rise in step with parameters.")
        if not found and (runs := len(logs.drop_duplicates())) < SURE_RUNS:
            found.append(f"Five constants and their errors take {SURE_RUNS} different runs; there are {runs}.")
        if not found and (groups := self.runs["group"].nunique()) < SURE_GROUPS:
            found.append(
                f"The points are checkpoints of {text.count(groups, 'model')}, and it takes {SURE_GROUPS}."
            )
        exponents = self.table.loc[["alpha", "beta"]]
        if not found and (exponents["estimate"] < 1e-3).any():
            found.append("The loss does not fall with both parameters and tokens.")
        elif not found and (exponents["high"] - exponents["low"] > 2 * exponents["estimate"]).any():
            found.append("The interval of α or β is more than twice as wide as its value.")
        return tuple(found)

    @property
    def identified(self) -> bool:
        return not self.faults

    def predict(self, params: ArrayLike, tokens: ArrayLike) -> np.ndarray:
        """The loss that the law gives."""
        floor, a, b, alpha, beta = self.estimate
        return np.asarray(
            floor + a * positive(params, "params") ** -alpha + b * positive(tokens, "tokens") ** -beta
        )

    @np.errstate(all="ignore")
    def optimal(self, flops: ArrayLike, level: float = 0.95) -> pd.DataFrame:
        """For each budget of 6·N·D FLOPs: the best `params` and `tokens`, and `tokens_per_param` with its interval.

        All NaN where the law is not identified.
        """
        product = positive(flops, "flops")[:, None] / 6
        _, a, b, alpha, beta = np.vstack([self.estimate, self.draws]).T
        params = (alpha * a / (beta * b) * product**beta) ** (1 / (alpha + beta))
        per_param = product / params**2
        bounds = pd.DataFrame(per_param[:, 1:].T).quantile([(1 - level) / 2, (1 + level) / 2]).to_numpy()
        columns = [params[:, 0], product[:, 0] / params[:, 0], per_param[:, 0], *bounds]
        names = ["params", "tokens", "tokens_per_param", "low", "high"]
        best = pd.DataFrame(np.transpose(columns), pd.Index(6 * product[:, 0], name="flops"), names)
        return best if self.identified else best * np.nan

    @property
    def formula(self) -> str:
        floor, a, b, alpha, beta = map(text.number, self.estimate)
        return f"L = {floor} + {a}/N^{alpha} + {b}/D^{beta}"

    def __str__(self) -> str:
        doubt = f" The runs cannot identify it. {' '.join(self.faults)}" if self.faults else ""
        return f"{self.formula}, from {len(self.runs):,} runs.{doubt}"

    def __repr__(self) -> str:
        return f"{self}\n{self.table.to_string(float_format=text.number)}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the runs, and the best tokens a parameter at each compute budget with its interval."""
        from evalbook.figures import draw_on
        from evalbook.scaling.plots import optimal_split

        flops = 6 * self.runs["params"] * self.runs["tokens"]
        return draw_on(
            ax, optimal_split, self.runs, self.optimal(np.geomspace(flops.min(), 10 * flops.max(), 24))
        )


def fit_joint(
    params: ArrayLike,
    tokens: ArrayLike,
    loss: ArrayLike,
    resamples: int = 1000,
    seed: int = 0,
    groups: ArrayLike | None = None,
) -> JointLaw:
    """Fit L = E + A/N^α + B/D^β by the summed Huber loss of ln L, with errors from resampling the runs.

    Rows with the same label in `groups`, such as the checkpoints of one training run, are resampled together.
    Rows with a NaN are dropped. Look at `.faults` before the numbers: many sets of runs cannot identify the law.
    """
    given = {"params": params, "tokens": tokens, "loss": loss}
    columns = {name: positive(values, name) for name, values in given.items()}
    group = np.arange(len(columns["loss"])) if groups is None else np.asarray(groups)
    if len({len(values) for values in (*columns.values(), group)}) > 1:
        lengths = text.listing(map(len, [*columns.values(), *([] if groups is None else [group])]))
        raise InputError(f"the columns differ in length: {lengths}.")
    runs = (
        pd.DataFrame(columns).assign(group=group).dropna().sort_values([*columns, "group"], ignore_index=True)
    )
    runs["group"] = group = pd.factorize(runs["group"])[0]
    if (distinct := len(runs.drop_duplicates(["params", "tokens"]))) < MIN_RUNS:
        raise InputError(f"five constants need at least {MIN_RUNS} different runs; got {distinct}.")
    if not 0 <= resamples <= 1_000_000:
        raise InputError(f"resamples must be from 0 to 1,000,000; got {resamples}.")
    logs = np.log(runs[list(columns)].to_numpy()).T
    centre = logs.mean(axis=1)
    logs, z = logs[:2] - centre[:2, None], logs[2] - centre[2]
    starts = _starts(logs, z)
    ends = _descend(starts, logs, z, np.ones((len(starts), len(z))), 1e-11)
    losses = _huber(np.log(_terms(ends, logs).sum(axis=0)) - z, np.ones(len(z)), DELTA)
    fits, random, block = [ends[[losses.argmin()]]], np.random.default_rng(seed), max(_CELLS // len(z), 1)
    for done in range(0, resamples, block):
        size, units = min(block, resamples - done), group.max() + 1
        picks = random.integers(units, size=(size, units)) + units * np.arange(size)[:, None]
        counts = (
            np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).take(group, 1).astype(float)
        )
        fits.append(_descend(fits[0].repeat(size, axis=0), logs, z, counts, 1e-7))
    theta = np.concatenate(fits)
    theta[:, 1:3] += theta[:, 3:] * centre[:2]
    theta[:, :3] = np.exp(np.minimum(theta[:, :3] + centre[2], 300))
    draws = pd.DataFrame(theta[1:], columns=NAMES)
    return JointLaw(runs, pd.Series(theta[0], NAMES), draws, float(losses.min()), seed)
