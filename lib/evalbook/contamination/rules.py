"""The overlap rules of the GPT-3, PaLM and Llama 2 papers, on the scan's words."""

import numpy as np
import pandas as pd

from evalbook.contamination.index import Catalogue
from evalbook.contamination.matching import RULE_GRAM, RULE_RUN

LLAMA_RUN = 11


def measures(catalogue: Catalogue, longest: np.ndarray, tasks: list[str]) -> pd.DataFrame:
    """For each item's whole text, instructions included: `gpt3` (whether it shares an N-gram with the corpus),
    `palm` (the share of its 8-grams seen) and `llama2` (the share of its words in shared runs of over 10)."""
    runs = np.pad(longest, (0, len(catalogue.twin) - len(longest)))[catalogue.twin]
    start, stop = catalogue.bounds[:-1][catalogue.text_of], catalogue.bounds[1:][catalogue.text_of]
    words = stop - start

    def count(marked: np.ndarray) -> np.ndarray:
        places = np.flatnonzero(marked)
        return np.searchsorted(places, stop) - np.searchsorted(places, start)

    fifth = pd.Series(words).groupby(np.array(tasks)).transform("quantile", 0.05).to_numpy()
    n = np.clip(np.minimum(fifth.astype(int), words), RULE_GRAM, RULE_RUN)
    gpt3 = np.zeros(len(words), bool)
    for length in np.unique(n):
        gpt3 |= (n == length) & (count(runs >= length) > 0)
    gpt3 |= (words < RULE_GRAM) & (count(runs > 0) > 0)  # a shorter text is matched whole
    covered, places = np.zeros(len(runs), bool), np.flatnonzero(runs >= LLAMA_RUN)
    for k in range(LLAMA_RUN):  # a longer run holds a run of this length at each of its places
        covered[places + k] = True
    palm = count(runs >= RULE_GRAM) / np.maximum(words - RULE_GRAM + 1, 1)
    return pd.DataFrame({"gpt3": gpt3, "palm": palm, "llama2": count(covered) / np.maximum(words, 1)})
