"""What scores alone can show, where the training data is secret."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from evalbook import checks, scores, text
from evalbook.analyses.of_contamination import unflagged
from evalbook.analyses.of_contamination.texts import KEY
from evalbook.checks import Check, Claim, Condition
from evalbook.contamination.indirect import release_effect, twin_test
from evalbook.errors import InputError, unknown
from evalbook.figures import INK
from evalbook.inference.gaps import in_words
from evalbook.sections import Section, Table, missing
from evalbook.study import Study

NEWER, TWINS = "items after the cutoff", "fresh twins"


def _require(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in set(known):
            raise unknown(kind, name, known)


def check_options(study: Study) -> None:
    """Refuse a model or a task that the study does not have."""
    options = study.spec.contamination
    _require("model under `contamination.cutoffs`", options.cutoffs, study.panel.models)
    _require("model under `contamination.released`", options.released, study.panel.models)
    _require("task under `contamination.twins`", [*options.twins, *options.twins.values()], study.panel.names)
    if both := sorted(set(options.twins) & set(options.twins.values())):
        raise InputError(f"`contamination.twins` has '{both[0]}' as a public task and as a fresh one.")


def dated_items(study: Study, texts: pd.DataFrame) -> pd.DataFrame:
    """`task`, `item` and `date`, for the items that have one. Empty without `cutoffs`."""
    name = study.spec.contamination.item_date
    if not study.spec.contamination.cutoffs:
        return pd.DataFrame(columns=[*KEY, "date"])
    # The scores' own `date` is that of the measurement, not of the item.
    own = [each for each in (name, f"item {name}", f"item_{name}") if each in scores.attributes(study.rows)]
    if name not in texts and not (own and "item" in study.rows):
        raise InputError(
            f"`contamination.cutoffs` needs each item's date: a column '{name}' in `items`, or 'item_{name}' in the scores."
        )
    items = texts[[*KEY, name]] if name in texts else study.rows[[*KEY, own[0]]].dropna().drop_duplicates(KEY)
    items = items.set_axis([*KEY, "date"], axis=1).dropna().astype("str")
    items = items[items["date"].str.strip() != ""]
    dates = pd.to_datetime(
        items["date"].str.strip().str.removesuffix(".0"), format="ISO8601", errors="coerce", utc=True
    )
    if dates.hasnans:
        bad = items[dates.isna()].iloc[0]
        raise InputError(
            f"item '{bad['item']}' is dated '{bad['date']}'; write dates as YYYY-MM-DD, which cannot be misread."
        )
    return items.assign(date=dates.dt.date)


def after_cutoffs(study: Study, claim: Claim, dated: pd.DataFrame) -> Condition | None:
    """Each gap on the items that are newer than the training data of both of its models."""
    cutoffs = study.spec.contamination.cutoffs
    if claim.model not in cutoffs or dated.empty:
        return None
    groups: dict[object, list[str]] = {}
    for rival in claim.over:
        groups.setdefault(max(cutoffs[claim.model], cutoffs.get(rival, cutoffs[claim.model])), []).append(rival)
    panels = {
        tuple(rivals): unflagged.on_items(study, [claim.model, *rivals], dated[dated["date"] > cutoff])
        for cutoff, rivals in groups.items()
    }
    where = (
        f"on items dated after {next(iter(groups))}"
        if len(groups) == 1
        else "on items dated after each pair's stated cutoffs"
    )
    return unflagged.by_rival(study, claim, NEWER, where, panels)


def on_twins(study: Study, claim: Claim) -> Condition | None:
    """The gaps on the fresh twins of the claim's tasks, and their change from the public ones."""
    twins = {
        public: fresh
        for public, fresh in study.spec.contamination.twins.items()
        if public in study.headline.names
    }
    if not twins:
        return None
    fresh, public = (
        replace(study.panel.only(list(names)), mixed=study.headline.mixed) for names in (twins.values(), twins)
    )
    return checks.condition(claim, TWINS, f"on the fresh {text.listing(fresh.names, 3)}", fresh, public)


def cutoff(study: Study, dated: pd.DataFrame, check: Check | None) -> Section:
    """Each model on the items from before its cutoff and after it."""
    groups: dict[object, list[str]] = {}
    for model, date in study.spec.contamination.cutoffs.items():
        groups.setdefault(date, []).append(model)
    if not groups:
        return missing(
            "To compare items from before and after a model's training data ends, give `cutoffs` and date the items."
        )
    marks = {tuple(models): dated.assign(marked=dated["date"] <= date) for date, models in groups.items()}
    notes = (
        "This cannot prove a leak: newer items may differ in kind, a stated cutoff may be wrong, and a gain that all "
        "models share cancels out."
    )
    if (table := unflagged.contrasts(study, marks)).empty:
        if check and check.gap is not None:
            return Section(check.sentence, ["This trusts the stated dates."], checks=[check])
        return missing(
            "The test of cutoffs needs two models with scores per item, and items on both sides of a cutoff."
        )
    found = unflagged.contrast_section(study, table, "older", "newer", notes)
    return replace(found, text=[check.sentence, notes], checks=[check]) if check else found


def twins(study: Study, check: Check | None) -> Section:
    """Each model's public score against what its score on a fresh twin predicts."""
    if not (pairs := study.spec.contamination.twins):
        return missing(
            "To compare a public task with a fresh one like it, score the models on both and pair them under `twins`."
        )
    board, tasks, tests, said = (
        study.panel.board,
        {task.name: task for task in study.panel.tasks},
        {},
        [check.sentence] if check else [],
    )
    for public, fresh in pairs.items():
        ceiling = tasks[public].ceiling if tasks[public].ceiling == tasks[fresh].ceiling else float("nan")
        try:
            tests[public] = twin_test(board[public], board[fresh], ceiling, tasks[public].sign)
        except InputError as error:
            said.append(f"Predicting {public} from {fresh} {error}")
    if not tests:
        return Section(said[0], said[1:], checks=[check]) if check else missing(said[0])
    table = pd.concat(
        {public: test.table.drop(columns="trend") for public, test in tests.items()}, names=["task"]
    )
    suspects = table[table["p_value"] < 0.025 / len(table)]
    public, model = table["p_value"].round(12).idxmin()
    top, unit = table.loc[public, model], {1.0: "share", 100.0: "percent"}.get(tasks[public].ceiling, "raw")
    size = in_words(top["excess"], top["low"], top["high"], unit)
    if suspects.empty:
        models = text.count(table.index.get_level_values("model").nunique(), "model")
        title = f"None of the {models} scored on both does better in public than its fresh twin predicts, beyond noise."
        said.append(f"The nearest is {model} on {public}, with {size}; among so many, that could be chance.")
    else:
        title = f"{model} does better on {public} than its score on {pairs[public]} predicts, by {size}."
        others = [f"{name} on {task}" for task, name in suspects.index if (task, name) != (public, model)]
        said += [f"Also beyond noise: {text.listing(others)}."] * bool(others)
    said.append(
        "The other models set the expectation, so a leak that most of them share cannot be seen. A gap shows a skill "
        "that does not carry over to the twin, whatever its cause, and not that the items were in the training data."
    )
    shown = {model: INK} | study.shown(5)
    figure = tests[public].figure(shown, pairs[public], public)
    return Section(
        title, [" ".join(said)], figure, [Table(table, "Every model", folded=True)], [check] if check else []
    )


def _by_model(study: Study, column: str) -> pd.Series | None:
    if column not in study.rows:
        return None
    values = study.rows[["model", column]].dropna().drop_duplicates("model")
    return values[column].set_axis(values["model"].astype("str"))


def task_training(study: Study) -> Section:
    """Whether newer models score higher than older ones of the same compute."""
    options, panel = study.spec.contamination, study.headline
    flops, params, tokens, dates = (_by_model(study, name) for name in ("flops", "params", "tokens", "date"))
    if flops is None and params is not None and tokens is not None:
        flops = 6 * params * tokens
    released = {**({} if dates is None else dates.dt.date.to_dict()), **options.released}
    if flops is None or not released:
        return missing(
            "To test for training on the task, give each model's `flops` (or `params` and `tokens`) and `date` of release."
        )
    newer = pd.Series({model: date >= options.released_after for model, date in released.items()})
    board = panel.board * panel.signs
    one = panel.mixed or len(panel.names) == 1  # a mean over different units means nothing
    name, score = (
        (panel.names[0], board.iloc[:, 0])
        if one
        else ("the mean of the tasks", panel.mean(board, skipna=False))
    )
    try:
        found = release_effect(score, flops, newer, _by_model(study, "family"))
    except InputError as error:
        return missing(f"The test for training on the task {error}")
    unit = "raw" if panel.mixed else panel.unit
    if found.effect >= 0:
        size = f"better by {in_words(found.effect, found.low, found.high, unit)}"
    else:
        size = f"worse by {in_words(-found.effect, -found.high, -found.low, unit)}"
    title = f"At equal compute, models from {options.released_after} on do {size} on {name} than older ones"
    notes = (
        f"From {found.table['newer'].sum():,} newer and {(~found.table['newer']).sum():,} older models. A gain points to "
        "training on data like the task, or to better methods. It proves no leak of the test items."
    )
    title += ", which is within noise." if found.low <= 0 <= found.high else "."
    figure = found.figure(study.shown(5), "score" if panel.signs[0] > 0 else "score, negated")
    return Section(title, [notes], figure, [Table(found.table, "Every model", folded=True)])
