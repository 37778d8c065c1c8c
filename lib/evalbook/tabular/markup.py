"""The text of a typeset cell. Parsers mark what is bold, raised or lowered, and this says what that means."""

import re
from typing import NamedTuple

from evalbook.errors import InputError
from evalbook.tabular.rows import NUMERIC

MAX_CELL = 2000  # characters
BOLD, RAISED, LOWERED, END = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"  # code points that no text may hold
_MARKS = re.compile(f"[{BOLD}-{END}]")
_SCRIPT = re.compile(f"([{RAISED}{LOWERED}])([^{RAISED}{LOWERED}{END}]*){END}")
_FOOTNOTE = re.compile(r"(?:(?:1?\d|[a-z]|\[\w+\]|\(\w\))(?!\w)|[^\w+])*+")
_ENDS_IN_NUMBER = re.compile(r"[-+−~≈$]?[\d.,]*\d ?%?")


class Cell(NamedTuple):
    """One object stands in every place that a cell spans."""

    text: str = ""
    bold: bool = False
    columns: int = 1
    rows: int = 1


def _script(match: re.Match[str]) -> str:
    raised, text = match[1] == RAISED, match[2].strip()
    before, after = (
        _MARKS.sub("", part) for part in (match.string[: match.start()], match.string[match.end() :])
    )
    before = before.strip()
    if not before:  # small print, or a footnote's mark in front
        return "" if raised and after.strip() and _FOOTNOTE.fullmatch(text) else match[2]
    if text.startswith(("±", "+/-", "(±")):
        return f" {text}"
    if raised and re.fullmatch(r"[-+−]?\d+", text) and re.search(r"(^|[×x·] ?)10$", before):
        return f"^{text}"
    if _ENDS_IN_NUMBER.fullmatch(before):
        if re.search(r"\d", text) and not (raised and _FOOTNOTE.fullmatch(text) and text[0] not in "-−↑↓"):
            return f" {text}" if text[0] in "([" else f" ({text})"
        return text if text == "%" else ""
    if text in ("↑", "↓", "(↑)", "(↓)"):
        return f" {text}"
    within_name = text.isalnum() and (
        re.match(r"-?\w", after) or (text == "2" and re.search(r"\b[^\W\d]$", before))
    )
    if raised and _FOOTNOTE.fullmatch(text) and not within_name:
        return ""
    return text if text.isdigit() or len(text) < 2 or within_name else f" {text}"


def unmarked(marked: str) -> str:
    return " ".join(_MARKS.sub("", marked).split())


def cell(marked: str, columns: int = 1, rows: int = 1) -> Cell:
    text = " ".join(marked.replace("\u200b", "").split())
    if len(text) > MAX_CELL:
        raise InputError(f"the cell '{unmarked(text[:30])}…' has more than {MAX_CELL:,} characters.")
    bold, text = BOLD in text, text.replace(BOLD, "")
    while script := _SCRIPT.search(text):
        text = text[: script.start()] + _script(script) + text[script.end() :]
    text = unmarked(text)
    # Two numbers side by side, the second signed or much smaller: a gain or a deviation in small print.
    if pair := re.fullmatch(r"(-?\d+\.?\d*)(%?) ([-+]?)(\d*\.\d+)(%?)", text):
        small = pair[3] or 2 * float(pair[4]) <= abs(float(pair[1]))
        text = "{}{} ({}{}{})".format(*pair.groups()) if small else text
    return Cell(text, bold and bool(text), columns, rows)


def is_number(text: str) -> bool:
    return bool(NUMERIC.fullmatch(text.lstrip("~≈<>$")))
