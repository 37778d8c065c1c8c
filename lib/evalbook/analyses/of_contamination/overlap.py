"""How much of the test set the searches found, and how that depends on the rule."""

from dataclasses import replace

import pandas as pd

from evalbook.analyses.of_contamination.items import KEY, publishable
from evalbook.analyses.of_contamination.searching import need_searches, scans
from evalbook.contamination.plots import DISTANCE, SIMILARITY
from evalbook.contamination.statuses import FLAGGED, NOT_FOUND, TOO_SHORT
from evalbook.display import in_display_units
from evalbook.errors import Missing
from evalbook.study import Study

_STRONGEST_FIRST = {status: place for place, status in enumerate([*FLAGGED, NOT_FOUND, TOO_SHORT])}


def _statuses(study: Study) -> pd.DataFrame:
    found = [each.items[[*KEY, "status"]].assign(corpus=each.corpus) for each in need_searches(study)]
    items = pd.concat(found, ignore_index=True).assign(flagged=lambda rows: rows["status"].isin(FLAGGED))
    return items.sort_values("status", key=lambda status: status.map(_STRONGEST_FIRST), kind="stable")


def item_statuses(study: Study) -> pd.DataFrame:
    """A row for each test item: `task`, `item`, its strongest `status` in any search, and whether it is `flagged`."""
    return publishable(study, _statuses(study).drop_duplicates(KEY).drop(columns="corpus"))


def overlaps(study: Study) -> pd.DataFrame:
    """A row for each task, corpus and status, the most flagged task first.

    Columns: `task`, `corpus`, `status`, `items`, their `share` of the task, and the share `flagged` in any way.
    """
    items, pair = _statuses(study), ["task", "corpus"]
    table = items.groupby([*pair, "status"], sort=False).size().reset_index(name="items")
    table["share"] = table["items"] / table.groupby(pair)["items"].transform("sum")
    table = table.join(items.groupby(pair)["flagged"].mean(), on=pair)
    table = in_display_units(table, "share", scores=["share", "flagged"])
    return table.sort_values(["flagged", *pair], ascending=[False, True, True], ignore_index=True)


def unread_lines(study: Study) -> pd.DataFrame:
    """A row for each of the first lines of a corpus file that could not be read as asked: `file`, `line`, `cause`."""
    faults = [scan.faults for _, scan in scans(need_searches(study))]
    return pd.concat(faults, ignore_index=True) if faults else pd.DataFrame(columns=["file", "line", "cause"])


def threshold_curves(study: Study) -> pd.DataFrame:
    """The share of items `flagged` by each `search` at each `threshold`. Of several searches, their union is first.

    It is for text where there is any, else for images and tables: `measure` says which. The check uses `chosen`.
    """
    options, done = study.spec.contamination, need_searches(study)
    column, measure, chosen = "distance", DISTANCE, options.near
    if of_text := [search for search, _ in scans(done)]:
        done, column, measure, chosen = of_text, "copied", SIMILARITY, options.threshold
    curves = {each.name: each.found.by_threshold() for each in done}
    if len(done) > 1:
        # An item counts once, whichever corpora hold it. Images and rows have only their own split.
        values = [each.items[KEY].assign(**{column: each.found.items[column].to_numpy()}) for each in done]
        together = replace(done[0].found, items=pd.concat(values).groupby(KEY).max())
        curves = {"all searches": together.by_threshold(), **curves}
    table = pd.concat(curves, names=["search"]).reset_index().assign(measure=measure, chosen=chosen)
    return in_display_units(table, "share", scores=["flagged"])


def published_rules(study: Study) -> pd.DataFrame:
    """The share of items `flagged` in each `search` by each `rule`: this scan's, then the `published` ones."""
    if not (found := scans(need_searches(study))):
        raise Missing("The published rules need items and training data that are text.")
    table = pd.concat({search.name: scan.rules() for search, scan in found}, names=["search"]).reset_index()
    return in_display_units(table.assign(published=table.duplicated("search")), "share", scores=["flagged"])
