"""What the scaling frames share: the runs that have a budget, their curves, and whose they are."""

import pandas as pd

from evalbook import scores, text
from evalbook.analyses.of_scaling import own
from evalbook.display import in_display_units
from evalbook.errors import Missing, unknown
from evalbook.figures import palette
from evalbook.scaling.families import families_of, size_in_name
from evalbook.scaling.ladder import Ladder, choose_ladder
from evalbook.scaling.tracks import Tracks, common_tasks
from evalbook.study import Study, once

SHOWN = 8


def _filled(rows: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """The rows with the gaps in the column of this name looked up by the levels of the index."""
    keys = rows[list(values.index.names)]
    found = keys.merge(values.reset_index(), how="left")[values.name].set_axis(rows.index)
    return rows.assign(**{values.name: rows[values.name].fillna(found) if values.name in rows else found})


@once
def budget_rows(study: Study) -> pd.DataFrame:
    """The clean scores of the headline's tasks and metrics at every budget, evalbook's own runs included."""
    rows = scores.clean(study.scores)
    if not study.spec.models:
        return study.on_main_metrics(rows)
    costs, smaller, _ = own.measure(study)
    if len(costs):
        rows = _filled(rows, costs.groupby(["model", "task"])["train_size"].max())
        rows = scores.join([rows, study.as_scores(smaller)] if smaller else [rows])
        # Timings differ from run to run, so they become a budget only when the study asks for that.
        spent = {"params": costs["learned"], "seconds": costs["fit_seconds"] + costs["predict_seconds"]}
        if (resource := study.spec.scaling.resource) in spent:
            runs = costs.assign(**spent).groupby(["model", "task", "train_size"], dropna=False)
            rows = _filled(rows, runs[resource].mean())
    return study.on_main_metrics(rows)


@once
def ladder_of(study: Study) -> Ladder:
    """Every run that has a budget."""
    ladder = choose_ladder(budget_rows(study), study.spec.scaling, study.headline, list(study.colours))
    if ladder is None:
        raise Missing(supply(study))
    return ladder


def claimed_model(study: Study) -> str:
    """The claimed model, or the only one."""
    return next(iter(study.colours))


def claimed_curve(study: Study) -> str:
    """The name of the claimed model's curve: its own, or its family's."""
    return ladder_of(study).curve_of.get(claimed_model(study), claimed_model(study))


@once
def rival_curves(study: Study) -> dict[str, str]:
    """The curves of the claim's rivals, each with its best-ranked rival."""
    curve_of, over = ladder_of(study).curve_of, set(study.claim.over if study.claim else ())
    found: dict[str, str] = {}
    for model in study.board.table.index:
        if model in over and model in curve_of:
            found.setdefault(curve_of[model], model)
    found.pop(claimed_curve(study), None)
    return found


def colours(study: Study, points: pd.DataFrame | None = None) -> dict[str, str]:
    """The colours of the eight curves that matter most, of the study or of a frame's `model` and `curve`.

    A model keeps its own colour, unless families need theirs.
    """
    points = ladder_of(study).points if points is None else points
    curve_of = dict(zip(points["model"], points["curve"], strict=True))
    names = list(dict.fromkeys(curve_of[model] for model in study.colours if model in curve_of))
    if all(model == curve for model, curve in curve_of.items()):
        return study.shown(SHOWN, names)
    sizes = points["curve"].value_counts()
    return palette([names[0], *sorted(names[1:], key=lambda name: sizes[name] == 1)][:SHOWN])


def _names_give_a_check(study: Study) -> bool:
    """Whether the sizes in the names would put the claimed model's curve within the range of a rival's."""
    sizes = pd.Series({name: size_in_name(name) for name in study.headline.models}, dtype=float).dropna()
    families = families_of(study.scores, study.spec.scaling.families, list(sizes.index))
    if study.claim is None:
        return bool(families)
    if (model := study.claim.model) not in sizes:
        return False
    by_curve = sizes.groupby(lambda name: families.get(name, name))
    low, high = by_curve.transform("min"), by_curve.transform("max")
    overlaps = (low <= high[model]) & (high >= low[model])
    meets = overlaps & ((low < high) | (model in families))
    return any(
        meets.get(rival) and families.get(rival) != families.get(model, model) for rival in study.claim.over
    )


@once
def supply(study: Study) -> str:
    """What would give curves, where there are none."""
    resource = study.spec.scaling.resource
    if resource is None and _names_give_a_check(study):
        return "The models' names look like sizes. Set `scaling: {resource: params}` to compare them at equal size."
    if study.learners:
        return "The training sets are too small for the standard subsets. Set `scaling.sizes`."
    column = f"`{resource}`" if resource else "`train_size`, `params`, `tokens` or `flops`"
    return f"Supply scores at several budgets, with a {column} column; `scaling.families` joins models of different sizes."


def tracks_along(study: Study, ladder: Ladder, task: str | None = None) -> Tracks:
    """A ladder's points on one task, or on the mean of those that they share."""
    # A level that only follows from the targets is no floor for a fit: a small model can score below it.
    chance = study.chance if any(given is not None for given in study.spec.chances) else None
    if task is not None:
        if task not in ladder.panel.names:
            raise unknown("task", task, ladder.panel.names)
        return Tracks(ladder, [task], chance)
    # Of the claimed model's points, the largest of those with the most tasks must be kept.
    own_points = ladder.points.index[ladder.points["model"] == claimed_model(study)][::-1]
    tasks_each = ladder.panel.board.count(axis=1).to_numpy()[own_points]
    needed = own_points[tasks_each.argmax()] if len(own_points) else None
    return Tracks(ladder, common_tasks(ladder.panel, needed), chance)


@once
def tracks_of(study: Study, task: str | None = None) -> Tracks:
    """The study's curves, of which at least one has two points."""
    tracks = tracks_along(study, ladder_of(study), task)
    if not tracks.curves:
        raise Missing(supply(study))
    return tracks


@once
def final_scores(study: Study) -> Tracks:
    """Each model's headline score as a point of its own."""
    models = study.headline.models
    points = pd.DataFrame({"curve": models, "model": models, "x": 1.0})
    return tracks_along(study, Ladder("cost", points, study.headline))


def metric_of(study: Study, tracks: Tracks) -> str:
    """What the scores are: 'accuracy', 'mean accuracy on 3 of 5 tasks'."""
    metrics, used, total = {task.metric for task in tracks.panel.tasks}, tracks.tasks, len(study.headline.tasks)
    name = metrics.pop() if len(metrics) == 1 else scores.DEFAULTS["metric"]
    if len(used) == 1:
        return name if total == 1 else f"{name} on {used[0]}"
    return (
        f"mean {name}" if len(used) == total else f"mean {name} on {len(used):,} of {text.count(total, 'task')}"
    )


def labelled(study: Study, tracks: Tracks, table: pd.DataFrame, *score_columns: str) -> pd.DataFrame:
    """A table of these tracks with its scores in display units, and its `metric` and `resource` named."""
    unit = {1.0: "share", 100.0: "percent"}.get(tracks.panel.tasks[0].ceiling, "raw")
    table = table.rename(columns={"x": "budget"}).reset_index(drop=True)
    table = table.assign(metric=metric_of(study, tracks), resource=tracks.ladder.resource)
    return in_display_units(table, unit, scores=score_columns)
