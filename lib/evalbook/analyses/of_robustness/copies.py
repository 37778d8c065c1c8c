"""The section on seeds, and the check that the claim outlasts the choice of one."""

from functools import cached_property

import numpy as np
import pandas as pd

from evalbook import checks, text
from evalbook.analyses.base import section
from evalbook.analyses.of_robustness.display import Scale, grouped, scale_of
from evalbook.analyses.of_robustness.stressed import Stressed
from evalbook.checks import Check, Condition
from evalbook.figures import palette
from evalbook.inference import Panel, gap_table
from evalbook.inference.task import STAND_IN
from evalbook.robustness.seeds import FEWEST, seed_spread
from evalbook.robustness.trials import CLEAN, condition_name
from evalbook.sections import Section, Table, missing

NAME = "least favourable seeds"
COLUMNS = [
    "model",
    "condition",
    "seeds",
    "lowest",
    "highest",
    "spread",
    "noise",
    "beyond_noise",
    "underspecified",
]


def _by_seed(panel: Panel) -> pd.DataFrame:
    """Models by seeds, higher better: each copy that has all of its model's tasks. Empty without seeds."""
    if panel.mixed or not any(task.seeds is not None for task in panel.tasks):
        return pd.DataFrame(index=panel.models)
    weights = panel.wholes.weights_among(panel.board.notna().to_numpy()).T
    seeded = [
        (task.seeds * task.sign, weight)
        for task, weight in zip(panel.tasks, weights, strict=True)
        if task.seeds is not None
    ]
    tables = [seeds.mul(weight, axis=0) for seeds, weight in seeded]
    total = sum(seeds.notna().any(axis=1) * weight for seeds, weight in seeded)
    both = pd.concat(tables).loc[:, lambda table: ~table.columns.astype("str").str.startswith(STAND_IN)]
    both = both.groupby(level=0)
    counts = both.count()
    return (
        both.sum(min_count=1)
        .div(total, axis=0)
        .where(counts.eq(counts.max(axis=1), axis=0))
        .set_axis(panel.models)
        .round(9)
    )


def _named_as_runs(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of models with names like 'Run 7' or 'bert-seed3', as seeds of the rest of the name."""
    names = rows["model"].cat.categories
    parts = names.str.extract(r"(?i)^(?:(.*?)[\s_/(-]+)?(?:run|seed)[\s_=#-]*(\d+)\)?$").set_axis(names)
    rows = rows[rows["model"].isin(names[parts[1].notna()])]
    return rows.assign(model=rows["model"].map(parts[0].fillna("the model")), seed=rows["model"])


def _closest_tie(clean: pd.DataFrame, scale: Scale) -> pd.DataFrame:
    """The row on which the seeds agree best, if possible away from 0% and 100%, where any seeds would."""
    cramped = ((clean["lowest"] > 95) | (clean["highest"] < 5)) & bool(scale.unit)
    return clean.iloc[np.lexsort((clean["spread"].round(9), cramped, clean["spread"] == 0))[:1]]


def _widest_first(spreads: pd.DataFrame, scale: Scale, name_tasks: bool) -> pd.DataFrame:
    """`seed_spread`'s table in display units, with a name for each `condition`."""
    table = spreads.reset_index()
    names = pd.Series(map(condition_name, table["variant"], table["severity"]))
    table["condition"] = table["task"] + (", " + names).where(names != CLEAN, "") if name_tasks else names
    table[["lowest", "highest", "spread", "noise"]] *= scale.factor
    return table.iloc[np.lexsort((-table["spread"].round(9), ~table["beyond_noise"], ~table["underspecified"]))]


def _span(row: pd.Series, scale: Scale) -> str:
    place = "clean data" if row["condition"] == CLEAN else row["condition"]
    ends = f"from {scale.words(row['lowest'])} to {scale.words(row['highest'])}"
    return f"{ends} {'on' if row['variant'] == CLEAN else 'under'} {place}"


def _against_noise(table: pd.DataFrame) -> str:
    if table["noise"].isna().all():
        return "Supply scores per item, or `n`, to tell this spread from the noise of the test items."
    cases = f"{table['beyond_noise'].sum()} of {text.count(table['noise'].count(), 'case')}"
    sentence = f"Seeds differ by more than item noise explains in {cases}."
    if len(loose := table.loc[table["underspecified"], "model"].unique()):
        sentence += (
            f" Copies of {text.listing(loose)} tie on clean data and not under stress: they are underspecified."
        )
    return sentence


class Copies(Stressed):
    @cached_property
    def _seeded(self) -> pd.DataFrame:
        """The clean score of each copy of those models in the claim that have several."""
        claim, table = self.study.claim, _by_seed(self.study.headline)
        table = table.loc[[claim.model, *claim.over] if claim else []]
        return table[table.count(axis=1) > 1]

    def seed_checks(self, tried: int) -> list[Check]:
        """The claimed model's worst copy against each rival's best, corrected for every pairing."""
        claim, table, rows = self.study.claim, self._seeded, self.study.rows
        if claim is None or table.empty:
            return []
        chosen = {
            model: own.idxmin() if model == claim.model else own.idxmax() for model, own in table.iterrows()
        }
        seeds = rows["seed"].cat.categories.get_indexer([chosen.get(m) for m in rows["model"].cat.categories])
        own = rows["seed"].array.codes
        keep = ~rows["model"].isin(chosen) | (own == seeds[rows["model"].array.codes]) | (own < 0)
        panel = self.study.panel_of(rows[keep & rows["model"].isin([claim.model, *claim.over])])
        gaps = gap_table(panel, claim.model, claim.over)
        counts = table.count(axis=1)
        pairings = counts.get(claim.model, 1) * int(
            counts.drop(claim.model, errors="ignore").to_numpy().max(initial=1)
        )
        return checks.judge(claim, [Condition(NAME, f"with the {NAME}", gaps)], tried * pairings)

    def _pairings(self) -> str:
        """In how many conditions the choice of seeds decides who is ahead."""
        if (claim := self.study.claim) is None or self._seeded.empty or not self.telling:
            return ""
        open_ = []
        for trial in self.telling:
            mean = trial.panel.mean(trial.panel.board * trial.panel.signs)
            copies = _by_seed(trial.panel).loc[lambda table: table.count(axis=1) > 1]
            low, high = (
                getattr(copies, end)(axis=1).reindex(mean.index).astype(float).fillna(mean)
                for end in ("min", "max")
            )
            rivals = list(claim.over)
            if ((high[claim.model] > low[rivals]) & (low[claim.model] < high[rivals])).any():
                open_.append(trial.name)
        among = f"{len(open_) or 'none'} of {text.count(len(self.telling), 'perturbed condition')}"
        if not open_:
            return f"Under {among} does the choice of seeds decide whether {claim.model} scores above a rival."
        among += f" ({text.listing(open_)})"
        return f"Under {among}, the choice of seeds decides whether {claim.model} scores above a rival."

    @section
    def seeds(self, limit: int = 10) -> Section:
        """How far trained copies differ; the figure has the clean scores and the `limit` widest cases."""
        supply = f"Supply scores of at least {FEWEST} trained copies of a model, by a `seed` column or `seeds`."
        panel = self.study.headline
        copies = panel.seed_noise[1].max(axis=1, initial=0)
        rows = self.stress.rows if self.stress else self.study.rows[self.study.rows["task"].isin(panel.names)]
        colours, assumed = self.study.shown(8, panel.models[copies >= FEWEST]), ""
        if (copies < 2).all() or "seed" not in self.study.rows:
            rows = _named_as_runs(rows)
            counts = rows.groupby("model")["seed"].nunique()
            colours = palette(list(counts.index[counts >= FEWEST][:8]))
            if colours:
                example = rows.loc[rows["model"].isin(colours), "seed"].iloc[0]
                assumed = (
                    f"Models with names like '{example}' are taken as seeds here, and as rivals everywhere else. "
                    "To make them one model throughout, give the scores a `seed` column, or name it under `read`."
                )
        judged = [check for check in self.judged if check.name == NAME]
        outlasts = " ".join([*(check.sentence for check in judged), self._pairings()]).strip()
        if not colours or (table := seed_spread(rows[rows["model"].isin(colours)])).empty:
            return Section(outlasts, [supply], checks=judged) if judged else missing(supply)
        scale = Scale() if panel.mixed else scale_of(panel)
        table = _widest_first(table, scale, len(panel.tasks) > 1)
        widest = table.iloc[0]
        clean = table[(table["model"] == widest["model"]) & (table["variant"] == CLEAN)]
        # Where the stress tests come as tasks of their own, the narrowest of those stands for the clean data.
        same = (
            _closest_tie(clean, scale) if widest["variant"] == CLEAN else clean[clean["task"] == widest["task"]]
        )
        spans = dict.fromkeys(_span(row, scale) for _, row in pd.concat([same, table.head(1)]).iterrows())
        title = f"The {widest['seeds']} seeds of {widest['model']} score {' and '.join(spans)}."
        order = list(dict.fromkeys([*same["condition"], *table["condition"]]))[: limit + 1]
        ranges = (
            table.set_index(["condition", "model"])
            .assign(middle=np.nan)
            .loc[order, ["middle", "lowest", "highest"]]
        )
        figure = grouped(ranges, f"{scale.label}, from the lowest seed to the highest", colours)
        shown = table.filter(COLUMNS).rename(columns={"beyond_noise": "beyond noise"})
        caption = "The standard deviation over seeds, and what item noise explains"
        return Section(
            title,
            [_against_noise(table), assumed or outlasts],
            figure,
            [Table(shown, caption, limit=60, folded=True)],
            judged,
        )
