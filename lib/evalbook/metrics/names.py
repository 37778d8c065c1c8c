"""The grammar of a metric's name: its words, and those that qualify it without changing what it is."""

import re
import unicodedata
from functools import lru_cache

_SPLITS = {
    "test": "test testing holdout heldout",
    "validation": "val valid validation dev eval evaluation cv oof",
    "training": "train training",
}
SPLITS = {word: split for split, spellings in _SPLITS.items() for word in spellings.split()}
_QUALIFIERS = (
    "mean avg average median best final last overall total all macro micro weighted samples binary ovr ovo norm"
    " normalized normalised strict loose relaxed none epoch step percent percentage pct rate ratio score value"
    " coefficient coef index metric metrics at k x s ms sec min h mb gb gib mib m b g is per class shot set cents"
)
QUALIFIERS = frozenset([*SPLITS, *_QUALIFIERS.split()])
# After a metric's name these make it something else: `accuracy_drop` is no accuracy.
_ABOUT = (
    "drop diff difference delta gap gain reduction improvement change degradation increase decrease std stdev sd se"
    " sem stderr deviation var variance ci lower upper weight threshold rank ranking count num id name type scale"
    " limit budget"
)
ABOUT_A_METRIC = frozenset(_ABOUT.split())
NO_METRIC_BEFORE = ABOUT_A_METRIC | {
    "bar",
    "bars",
    "detection",
    "correction",
    "analysis",
    "function",
    "functions",
}


@lru_cache(maxsize=1 << 16)
def words(name: str) -> tuple[str, ...]:
    """A name's words in lower case, with numbers apart: 'valAcc@5' is val, acc, 5."""
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", name)
    name = (
        re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
        .lower()
        .replace("δ", " delta ")
        .replace("@", " at ")
    )
    return tuple(re.findall(r"\d+|[^\W\d_]+", name))


def brackets(name: str) -> tuple[str, list[str]]:
    """What a name says outside its brackets, and in each of them."""
    group = r"[(\[]([^()\[\]]*)[)\]]"
    return re.sub(group, " ", name), re.findall(group, name)


def split_of(name: str) -> str:
    """'test', 'validation' or 'training' where a name says which data it was measured on, else ''."""
    found = {SPLITS[word] for word in words(name) if word in SPLITS}
    return next((split for split in ("training", "test", "validation") if split in found), "")
