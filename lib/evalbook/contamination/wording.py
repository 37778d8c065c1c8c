"""Compare a few texts in plain Python: for showing matches, and for whole examples that are the same."""

import difflib
import html
import re
import unicodedata

from evalbook.sections import Marked

_UNSPACED = "\u0e00-\u109f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(
    rf"</?[a-zA-Z][^<>]{{0,200}}>|&#?\w+;|([{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u00ad\u0300-\u036f])+)"
)


def plain(words: str) -> str:
    """A text without its case, typography, spacing and closing punctuation. Signs and operators stay."""
    return " ".join(unicodedata.normalize("NFKC", html.unescape(words)).casefold().split()).rstrip(".?!。 ")


def side_by_side(item: str, excerpt: str, limit: int = 700) -> tuple[Marked, Marked]:
    """Both texts, shortened around their overlap, with the words that they share marked."""
    texts = [" ".join(each[:20_000].split()) for each in (item, excerpt)]
    words = [[word for word in _WORD.finditer(each) if word[1]] for each in texts]
    left, right = ([plain(word[0]).replace("\u00ad", "") for word in each] for each in words)
    blocks = [tuple(block) for block in difflib.SequenceMatcher(None, left, right, False).get_matching_blocks()]
    # Moved sentences are out of order, so runs of three words count wherever they are.
    runs = {tuple(right[j : j + 3]): j for j in range(len(right) - 2)}
    blocks += [(i, runs[run], 3) for i in range(len(left)) if (run := tuple(left[i : i + 3])) in runs]
    blocks = [block for block in blocks if block[2] > 1 or (block[2] and len(left[block[0]]) > 3)]
    marked = []
    for side, (content, found) in enumerate(zip(texts, words, strict=True)):
        spans: list[tuple[int, int]] = []
        for first, size in sorted((block[side], block[2]) for block in blocks):
            start, stop = found[first].start(), found[first + size - 1].end()
            if spans and start <= spans[-1][1] + 1:
                start, stop = spans[-1][0], max(stop, spans.pop()[1])
            spans.append((start, stop))
        longest = max(spans, key=lambda span: span[1] - span[0], default=(0, 0))
        skip = max(0, min(longest[0] - 80, len(content) - limit))
        before, after = "…" if skip else "", "…" if len(content) > skip + limit else ""
        shift, end = len(before) - skip, skip + limit
        inside = [(max(a, skip) + shift, min(b, end) + shift) for a, b in spans if b > skip and a < end]
        marked.append(Marked(before + content[skip:end] + after, tuple(inside)))
    return marked[0], marked[1]
