"""Pseudo-values of a corpus's BLEU and chrF, by sacrebleu, and of its WER and CER, by jiwer."""

import importlib
from functools import cache, lru_cache
from typing import Any

import numpy as np

from evalbook.errors import InputError
from evalbook.inference.formulas.jackknife import Answers, of_sums, pseudo


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(
            f"sentences are scored by chrF, BLEU, WER or CER, which need {name}: pip install 'evalbook[text]'."
        ) from None


@cache
def _scorer(name: str) -> Any:
    return getattr(_library("sacrebleu"), name.upper())()


@lru_cache(1 << 17)  # every slice and perturbation scores the same pairs again
def _counts(name: str, reference: str, hypothesis: str) -> tuple[int, ...]:
    if name in ("bleu", "chrf"):  # the two methods are those that sacrebleu's own bootstrap uses
        return tuple(_scorer(name)._extract_corpus_statistics([hypothesis], [[reference]])[0])
    jiwer = _library("jiwer")
    found = (jiwer.process_words if name == "wer" else jiwer.process_characters)(reference, hypothesis)
    changed = found.substitutions + found.deletions
    return changed + found.insertions, changed + found.hits


def corpus(name: str, run: Answers) -> np.ndarray:
    counts = np.array([_counts(name, *pair) for pair in zip(run.target, run.said, strict=True)])
    if name in ("wer", "cer"):
        return of_sums(lambda n, errors, length: errors / length, *counts.T)
    score, total = _scorer(name)._compute_score_from_stats, counts.sum(0)
    return pseudo(
        score(total.tolist()).score, np.array([score(each).score for each in (total - counts).tolist()])
    )
