"""Judge together all that a run's notebooks handed over."""

from collections.abc import Iterator, Mapping

from nbformat import NotebookNode

from evalbook.checks import PILLARS, Check, Claim, judge, listed, not_tested, transport
from evalbook.sections.answers import ANSWER, CHECKS_MIME, RECORD, TOP, View
from evalbook.study import Study
from evalbook.workbook.kernels import Executed

NO_ANSWER = "The notebook emitted no checks: it must display its pillar's `answer`."
OTHER_CLAIM = "The notebook tests another claim than the study's."


def _emitted(run: Executed) -> Iterator[tuple[View, NotebookNode]]:
    for cell in run.notebook.cells:
        for output in cell.get("outputs", ()):
            if found := output.get("metadata", {}).get(CHECKS_MIME):
                yield View(**found["view"]), output


def _essence(claim: Claim | None) -> object:
    """Without a stated claim the rivals follow from the scores, and so may follow a notebook's filter."""
    return claim and (claim.model, claim.stated and set(claim.over), claim.margin, set(claim.tasks))


def collect(study: Study, runs: Mapping[str, Executed]) -> tuple[dict[str, list[Check]], dict[str, str]]:
    """Each pillar's checks, and what went wrong in each notebook.

    Where several notebooks test one pillar, each counted only its own conditions; their outputs are renewed here.
    """
    errors = {name: run.error for name, run in runs.items() if run.error}
    shown: dict[str, dict[tuple[str, str], tuple[View, NotebookNode]]] = {pillar: {} for pillar in PILLARS}
    for name in sorted(runs, key=lambda name: (name not in PILLARS, name)):
        for view, output in _emitted(runs[name]):
            shown[view.pillar][name, view.part] = view, output
            claim = transport.loads(output.metadata[CHECKS_MIME]["claim"])
            if claim and _essence(claim) != _essence(study.claim):
                errors.setdefault(name, OTHER_CLAIM)
        kinds = {view.kind for view, _ in _emitted(runs[name]) if view.pillar == name}
        if name in PILLARS and ANSWER not in kinds and kinds != {RECORD}:
            errors.setdefault(name, NO_ANSWER)
    checks = {}
    for pillar, outputs in shown.items():
        parts = {key: output.metadata[CHECKS_MIME]["handed"] for key, (_, output) in outputs.items()}
        distinct = list(dict.fromkeys(each for part in parts.values() for each in part))  # a repeat counts once
        judged = dict(zip(distinct, judge(study.claim, list(map(transport.loads, distinct))), strict=False))
        every = list(judged.values())
        if len({name for name, _ in outputs}) > 1 and not errors:
            for key, (view, output) in outputs.items():
                own = every if view.kind in (TOP, ANSWER) else [judged[each] for each in parts[key]]
                output.data = view.bundle(own, study.destination)
        checks[pillar] = listed(every)
        if pillar not in runs and not checks[pillar]:
            checks[pillar] = [not_tested(pillar, "Left out of this run by `--only`.")]
    return checks, errors
