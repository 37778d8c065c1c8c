"""SWE-bench: the report of a run, `MODEL.RUN_ID.json`, which lists its instances by outcome."""

import numpy as np

from evalbook import text
from evalbook.errors import InputError
from evalbook.readers.measures import Measure, Run, attributes, number, strings
from evalbook.readers.run_settings import brief
from evalbook.readers.runs import RUN_ID
from evalbook.readers.source import READ_AS, WARNING, Source

NAME = "SWE-bench"
# `submitted_ids` is not among them, since predictions may be for instances outside the data set.
_OUTCOMES = ("resolved", "unresolved", "empty_patch", "error", "incomplete")


def recognise(source: Source) -> bool:
    return {"total_instances", "resolved_ids"} <= set(source.document)


def read(source: Source) -> list[Run]:
    report = source.document
    ids = {outcome: set(report.get(f"{outcome}_ids") or ()) for outcome in _OUTCOMES}
    items, total = sorted(set().union(*ids.values())), report["total_instances"]
    if not isinstance(total, int) or total < 0:
        raise InputError("`total_instances` is not a count.")
    if not total:
        source.note(WARNING, "The run is left out: it has no instances.")
        return []
    model, _, run_id = source.stem.rpartition(".")
    if not model:  # renamed, perhaps to `report.json` in a folder for each model
        is_plain = source.stem.lower() in ("report", "results", "result")
        model, run_id = source.path.absolute().parent.name if is_plain else source.stem, ""
    model = model.replace("__", "/")
    source.note(READ_AS, f"The report names no model, so by its path it is called '{model}'.")
    # The report does not name its data set, and Lite, Verified and the full set differ in size.
    task = f"{NAME} ({text.count(total, 'instance')})"
    if total / 2 < len(ids["incomplete"]) < total:
        skipped, ids["incomplete"] = ids["incomplete"], set()
        items, total = [item for item in items if item not in skipped], total - len(skipped)
        words = f"{model} has predictions for only {total:,} instances of {task}"
        source.note(
            WARNING, f"{words}, and is scored on those; SWE-bench's own score counts the rest as unresolved."
        )
    # As in SWE-bench's own score, whatever was not resolved counts against the model.
    for outcome, why in (("incomplete", "had no prediction"), ("error", "could not be evaluated")):
        if ids[outcome]:
            words = f"{text.count(len(ids[outcome]), 'instance')} of {total:,} {why}"
            source.note(WARNING, f"{words}; SWE-bench counts that as unresolved, and so does evalbook.")
    resolved = number(report.get("resolved_instances", len(ids["resolved"])))
    measure = Measure("resolved", resolved / total, total, lower=False, main=True)
    if items:
        measure.rows = {"item": strings(items), "score": np.isin(items, list(ids["resolved"])).astype(float)}
        measure.rows |= attributes({"repository": [item.rpartition("-")[0] for item in items]})
    run = Run(source.name, model, task, [measure], size=total)
    run.model_settings = {RUN_ID: brief(run_id)}
    return [run]
