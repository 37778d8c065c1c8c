"""Studies for the robustness tests."""

import numpy as np
import pandas as pd

import evalbook as eb
from evalbook.readers import Reading
from evalbook.scores import as_scores
from synthetic import study_file

MODELS = """
from pathlib import Path

def logged(texts):
    with Path(__file__).with_name("calls.log").open("a", encoding="utf-8") as log:
        log.write(repr(list(texts)) + "\\n")

def exact(texts):
    logged(texts)
    return ["pos" if "wonderful" in text else "neg" for text in texts]

def fuzzy(texts):
    hits = [any(len(set(word) & set("wonderful")) >= 7 for word in text.split()) for text in texts]
    return ["pos" if hit and not text.startswith("1") else "neg" for hit, text in zip(hits, texts)]

def shout(text, severity, rng):
    return text.upper() if rng.random() < severity else text
"""
TASK = "tasks: {films: {data: films.csv, input: text, target: label, test_share: 1, attributes: [genre], group: author}}\n"
OWN = 'models: {exact: {import: "models.py:exact"}, fuzzy: {import: "models.py:fuzzy"}}\n'


def films(folder, settings=OWN):
    """A text study in which `exact` is perfect on clean data and breaks under typos, and `fuzzy` does not."""
    folder.mkdir(parents=True, exist_ok=True)
    n = np.arange(300)
    ending = np.where(n % 5 == 0, " and I do not mind", "")
    texts = [f"{i} a {'wonderful' if i % 2 else 'bad'} film{end}" for i, end in zip(n, ending, strict=True)]
    table = {"text": texts, "label": np.where(n % 2, "pos", "neg"), "genre": np.where(n % 3, "drama", "comedy")}
    pd.DataFrame(table | {"author": n // 2}).to_csv(folder / "films.csv", index=False)
    (folder / "models.py").write_text(MODELS)
    (folder / "study.yaml").write_text(TASK + settings)
    return folder / "study.yaml"


def analysis(path):
    return eb.analyses.robustness(eb.load_study(path))


def of_scores(folder, scores, settings="claim: a"):
    return analysis(study_file(folder, scores, settings))


def grid(rng, clean, perturbed, items=400, variants=("blur", "noise"), severities=(0.2, 0.5, 0.9), classes=0):
    """Right-or-wrong scores. `clean` is each model's accuracy; `perturbed(model, severity)` the accuracy then.

    Items share their difficulty between models and conditions. With `classes`, they have random targets and groups.
    """
    from scipy import special

    difficulty, frames = rng.normal(size=items), []
    about = (
        {"target": rng.integers(classes, size=items), "group": rng.choice(list("pqrs"), items)}
        if classes
        else {}
    )
    for model, accuracy in clean.items():
        own = rng.normal(size=items)
        for variant, severity in [("clean", np.nan), *((v, s) for v in variants for s in severities)]:
            share = accuracy if variant == "clean" else perturbed(model, severity)
            right = (difficulty + own + rng.normal(size=items)) / np.sqrt(3) < special.ndtri(share)
            row = {"model": model, "variant": variant, "severity": severity, "item": np.arange(items)}
            frames.append(pd.DataFrame(row | {"score": right.astype(int)} | about))
    return pd.concat(frames, ignore_index=True)


# Equally robust models: each one's clean accuracy, its accuracy at a severity, the items and the classes.
LEVEL = dict.fromkeys("abcd", 0.8)
AHEAD = {"a": 0.9, "b": 0.8, "c": 0.8}
EQUALLY_ROBUST = {
    "equal models, 50 items": (LEVEL, lambda m, s: 0.8 - 0.4 * s, 50, 0),
    "equal models, with groups and slices": (LEVEL, lambda m, s: 0.8 - 0.4 * s, 600, 4),
    "a lead, and the same drop": (AHEAD, lambda m, s: AHEAD[m] - 0.3 * s, 300, 4),
    "a lead, and the same share lost down to chance": (AHEAD, lambda m, s: 0.25 + (AHEAD[m] - 0.25) * (1 - s), 2000, 4),
    "the same, with a chance of 50% that is not known": (AHEAD, lambda m, s: 0.5 + (AHEAD[m] - 0.5) * (1 - s), 2000, 0),
}  # fmt: skip


def false_failures(folder, scenario, runs):
    """In how many simulated studies any check fails, over three perturbations at four severities."""
    clean, perturbed, items, classes = EQUALLY_ROBUST[scenario]
    severities = (0.25, 0.5, 0.75, 1)
    return _failures(
        folder, "claim: a", lambda rng: grid(rng, clean, perturbed, items, "xyz", severities, classes), runs
    )


# Fragile models: the clean accuracies, the one accuracy that both then have, the items, and the chance level.
FRAGILE = {
    "85% and 78% to 78%, 2,000 items": ((0.85, 0.78), 0.78, 2000, 0.5),
    "99% and 95% to 95%, 1,000 items": ((0.99, 0.95), 0.95, 1000, 0.1),
    "30% and 10% to 10%, 1,000 items, chance unknown": ((0.3, 0.1), 0.1, 1000, "null"),
    "85% and 78% to 70%, 2,000 items": ((0.85, 0.78), 0.7, 2000, 0.5),
}


def found_fragile(folder, scenario, runs):
    """In how many simulated studies the pillar fails, where one of six conditions takes the whole lead."""
    clean, after, items, chance = FRAGILE[scenario]
    clean = dict(zip("ab", clean, strict=True))

    def table(rng):
        severities = np.arange(1, 7) / 10
        return grid(rng, clean, lambda m, s: after if s > 0.55 else clean[m], items, "x", severities)

    return _failures(folder, f"claim: a\nrobustness: {{chance: {chance}}}", table, runs)


def _failures(folder, settings, table, runs):
    path, failed = study_file(folder, pd.DataFrame(), settings), 0
    for run in range(runs):
        study = eb.load_study(path)
        study.reading = Reading(as_scores(table(np.random.default_rng(run))), ())
        failed += eb.analyses.robustness(study).answer.status == "fails"
    return failed
