"""Tables in which lower is better, although no heading says so."""

import re

import pandas as pd

from evalbook import scores
from evalbook.readers.columns import plain, quoted
from evalbook.readers.source import READ_AS, WARNING, Source

_LOWER = re.compile(r"(lower|smaller|less)( \w+){0,3} better|↓|\\downarrow")
_HIGHER = re.compile(r"(higher|larger)( \w+){0,3} better|↑|\\uparrow|accurac")
_ERRORS = re.compile(
    r"\b((?<!standard )errors?(?! (bar|detect|correct|analys))|perplexit\w+|ppl|wer|bpb|r?mse|mae|fid)\b"
)
_CORPUS = re.compile(r"wiki_?text_?\d*|c4|ptb|(the_)?pile")


def directed(rows: pd.DataFrame, title: str, source: Source) -> pd.DataFrame:
    """With the direction that the table's title gives, or that its tasks imply."""
    if "lower_is_better" in rows:
        return rows
    title, fix = " ".join(title.lower().split()), "`higher_is_better` overrides it."
    names = [name for role in ("task", "metric") if role in rows for name in rows[role].cat.categories]
    opening = " ".join(re.sub(r"^\W*table \w+", "", title).split()[:6])
    said = _LOWER.search(title)
    # Where a heading has a direction of its own, the title may be about that column alone.
    if (said or (_ERRORS.search(opening) and "metric" not in rows)) and not (
        _HIGHER.search(title)
        or any(re.search("(?i)↑|acc", name) or scores.direction("", name) for name in names)
    ):
        source.note(READ_AS if said else WARNING, f"By its title, lower is better; {fix}")
        return rows.assign(lower_is_better=True)
    corpora = [name for name in names if _CORPUS.fullmatch(plain(name)) and "↑" not in name]
    if "metric" not in rows and any("wiki" in plain(name) for name in corpora):
        source.note(WARNING, f"The scores on {quoted(corpora)} are taken for perplexities, better low; {fix}")
        return rows.assign(lower_is_better=rows["task"].isin(corpora).astype("boolean").replace(False, pd.NA))
    return rows
