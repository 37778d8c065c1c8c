"""Writes the tour's data files. Every text, model and score in them is made up."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
TESTED = {"films": 300, "books": 100, "plays": 40}
SIZES = [10, 40, 160, 640, 2560]  # millions of parameters
OWN = pd.Series({"word pairs": 0.9, "single words": 0.57, "keywords": 0.67})  # on tasks that are not run
FILLER = """
    actor alley anchor apple attic autumn baker banjo barn beach bell bicycle bridge butler cabin camel canal candle
    captain castle cellar chapel circus clock cloud comet cousin crown dancer desert diary doctor dragon drum eagle
    engine falcon farmer ferry fiddle forest fountain garden ghost glacier harbour helmet hermit horse hotel island
    jacket judge jungle kettle king kitchen ladder lake lantern lawyer lemon letter library lion market meadow mirror
    monk moon motor museum needle nurse ocean orchard palace parrot piano pilot pirate planet poet prison queen rabbit
    radio river robot rocket sailor school shadow ship sister snow soldier spider spy station storm summer tailor
    temple thief tiger tower train tunnel uncle valley village violin wagon whale window winter wizard wolf
"""
rng = np.random.default_rng(0)


def reviews(task: str, train: int) -> pd.DataFrame:
    """Random nouns and an opinion. In comedies the opinion is never turned round by 'not'."""
    rows = []
    for i in range(TESTED[task] + train):
        genre, liked = rng.choice(["drama", "drama", "comedy"]), rng.random() < 0.5
        turned = genre == "drama" and rng.random() < 0.5
        word = rng.choice(["good", "great"] if liked != turned else ["bad", "dull"])
        nouns = " ".join(rng.choice(FILLER.split(), 13, replace=False))
        label = "pos" if liked != (rng.random() < 0.04) else "neg"
        split, written = "test" if i < TESTED[task] else "train", rng.choice(["2023-05-01", "2024-06-01"])
        rows.append((f"{task[0]}{i}", f"{nouns}: it is {'not ' * turned}{word}", label, split, genre, written))
    table = pd.DataFrame(rows, columns=["id", "text", "label", "split", "genre", "written"])
    table.loc[41, ["text", "label"]] = table.loc[40, ["text", "label"]]  # a repeat within the test set
    return table


def corpus(texts: pd.Series) -> str:
    """Web pages that hold twenty test items whole, and ten in part."""
    pages = [*texts[:20], *(" ".join(each.split()[: 9 + i % 5]) for i, each in enumerate(texts[20:30]))]
    return "".join(json.dumps({"text": f"Seen on a forum. {page}"}) + "\n" for page in pages)


def published() -> pd.DataFrame:
    """Totals of two families, at three checkpoints a size. Only `gull-40m` has memorised the films."""
    rows = []
    for family, thrift, first in (("gull", 1, "2020-09"), ("tern", 3, "2023-12")):
        for size, date in zip(SIZES, pd.date_range(first, periods=5, freq="6MS"), strict=True):
            for tokens in (1e9, 1e10, 1e11):
                error = 0.17 + 18 / (thrift * size * 1e6) ** 0.3 + 70 / tokens**0.3
                run = (f"{family}-{size}m", size * 10**6, int(tokens), size / 100, str(date.date()))
                for task, n in (("films", 300), ("books", 100), ("sequels", 3000)):
                    leak = 0.12 * (run[0] == "gull-40m" and task == "films")
                    rows.append((*run, task, round(n * (1 - error + leak + rng.normal(0, 0.004))) / n, n))
    table = pd.DataFrame(rows, columns=["model", "params", "tokens", "cost", "date", "task", "accuracy", "n"])
    table = pd.concat([table, table.query("task == 'books'").assign(task="errands")])
    own = OWN.rename("accuracy").rename_axis("model").reset_index().assign(task="sequels", n=3000)
    final = table.query("model == 'gull-160m' and tokens == 1e11")
    return pd.concat([table, final.assign(date="2026-01-01", accuracy=final["accuracy"] - 0.09), own])


def replication(totals: pd.DataFrame) -> pd.DataFrame:
    """All models again, on new and harder test sets."""
    known = pd.concat([OWN, totals.query("task == 'books'").groupby("model")["accuracy"].last()])
    rows = [
        (model, task, rng.binomial(400, score - 0.05) / 400, 400)
        for model, score in known.items()
        for task in ("films", "books")
    ]
    return pd.DataFrame(rows, columns=["model", "task", "accuracy", "n"])


def votes() -> pd.DataFrame:
    """Each pair of answers is judged by a person and by a model."""
    skill, rows = {"word pairs": 1.5, "single words": 0.3, "keywords": 0.0}, []
    for item in range(80):
        a, b = rng.choice(list(skill), 2, replace=False)
        lead = skill[a] - skill[b] + rng.logistic()
        for judge, seen in (("human", lead), ("tern-2560m", lead + rng.normal())):
            rows.append((item, a, b, judge, "model_a" if seen > 0 else "model_b"))
    return pd.DataFrame(rows, columns=["item", "model_a", "model_b", "judge", "winner"])


def trials() -> pd.DataFrame:
    """The three models as agents, with four trials of each errand. A trial of `word pairs` costs the most."""
    ease, rows = rng.normal(size=60), []
    for model, skill, cost in (
        ("word pairs", 1.0, 0.03),
        ("single words", -0.6, 0.02),
        ("keywords", -0.4, 0.025),
    ):
        for item, own in enumerate(skill + ease + rng.normal(0, 0.7, len(ease))):
            rows += [(model, "errands", f"e{item}", i, int(own + rng.logistic() > 0), cost) for i in range(4)]
    return pd.DataFrame(rows, columns=["model", "task", "item", "repeat", "accuracy", "cost"])


def membership() -> pd.DataFrame:
    """What the membership tests would store for two language models."""
    parts, blind = [], rng.normal(size=60)
    for model, leak in (("gull-40m", 2), ("tern-2560m", 0)):
        key = {"format": 1, "model": model, "task": "films"}
        gains = {"gain": leak + rng.permutation(np.linspace(-1, 1, 10)), "blind_gain": rng.normal(size=10)}
        parts.append(pd.DataFrame(key | {"kind": "shard", "start": range(0, 300, 30), "size": 30} | gains))
        found = {name: rng.normal(np.repeat([leak, 0], 30)) for name in ("min_k", "min_k_plus", "zlib")}
        parts.append(pd.DataFrame(key | {"kind": np.repeat(["item", "reference"], 30), "blind": blind} | found))
    return pd.concat(parts)


if __name__ == "__main__":
    tables = {"films": reviews("films", 256), "books": reviews("books", 256), "plays": reviews("plays", 100)}
    tables["published"] = published()
    tables |= {"replication": replication(tables["published"]), "votes": votes(), "membership": membership()}
    tables["trials"] = trials()
    for name, table in tables.items():
        table.round(4).to_csv(HERE / f"{name}.csv", index=False)
    (HERE / "web.jsonl").write_text(corpus(tables["films"]["text"]))
