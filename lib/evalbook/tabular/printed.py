"""A table as it is printed in a document, with its spans, rules and subheadings, as a grid."""

import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise, takewhile

import pandas as pd

from evalbook.errors import InputError
from evalbook.tabular.markup import Cell, is_number
from evalbook.tabular.rows import BLANK, check_width, described, headings, numbered_headings, spread_groups

MAX_CELLS = 2_000_000  # of a document's tables, with spans repeated
MAX_HEADER = 5  # rows
EMPTY = Cell()
Row = list[Cell]


@dataclass
class Printed:
    rows: list[Row]
    """With each spanning cell repeated."""
    rules: list[int] = field(default_factory=list)
    """How many rows stand above each rule."""
    title: str = ""
    heading: str = ""


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"the tables have more than {MAX_CELLS:,} cells.")


def _only_text(row: Row) -> str:
    """The text of a row that has no other."""
    cells = {id(cell): cell.text for cell in row if cell.text}
    text = max(cells.values()) if len(cells) == 1 and len(row) > 1 else ""
    spans = any(cell.text and cell.columns > 1 for cell in row)
    return "" if BLANK.fullmatch(text) or (is_number(text) and not spans and not row[0].text) else text


def _continues(above: Row, row: Row, values: list[int], ruled: bool) -> bool:
    """Whether a row is more of the header. `values` are the columns of numbers; `ruled`, that a rule lies below."""
    own = ["" if cell is over else cell.text for cell, over in zip(row, above, strict=True)]
    words = [own[i] for i in values if not BLANK.fullmatch(own[i])]
    labelled = any(text and above[i].text for i, text in enumerate(own[: values[0] if values else 1]))
    spanning = any(own[i] and (above[i].columns > 1 or not above[i].text) for i in values) or any(
        above[i].text and above[i].text == above[j].text and own[i] != own[j] for i, j in pairwise(values)
    )
    if numbers := list(filter(is_number, words)):  # as in 1, 5 and 10 under 'Recall'
        whole = not any("." in text for text in numbers)
        under = all(above[i].columns > 1 for i in values if is_number(own[i]))
        return (ruled and not labelled and (under or not own[0])) or (
            under and whole and (ruled or not labelled)
        )
    if ruled:
        return bool(words) or not labelled or not values
    if _only_text(row) and any(cell.columns > 1 for cell in row):
        return False
    return bool(words) and (spanning or not (labelled or own[0]))


def _header_size(rows: list[Row], rule: int) -> int:
    """How many rows the header takes, given how many stand above the first rule."""
    columns = [
        [cell.text for cell in column if not BLANK.fullmatch(cell.text)]
        for column in zip(*rows[1:], strict=True)
    ]
    values = [i for i, cells in enumerate(columns) if cells and 3 * sum(map(is_number, cells)) >= len(cells)]
    values = [i for i in values if i] or values  # a first column of numbers is a rank or a size
    if values and all(is_number(rows[0][i].text) and "." in rows[0][i].text for i in values) and rule != 1:
        return 0
    size = 1
    while size < min(len(rows) - 1, MAX_HEADER):
        ruled = size < rule <= MAX_HEADER and rule < len(rows)
        subheading = rows[size][0].text and _only_text(rows[size]) and rows[size][0] is not rows[size - 1][0]
        if (subheading and not (ruled and not rows[size - 1][0].text)) or not _continues(
            rows[size - 1], rows[size], values, ruled
        ):
            break
        size += 1
    return size


def _fill_groups(body: dict[int, list[str]], breaks: Sequence[int]) -> None:
    """Repeat a group's label down its rows. Each of those must have a label of its own further right."""
    grouped = set(body)
    for i in range(min(2, len(next(iter(body.values()))) - 2)):
        labels = [text for text, _ in groupby(row[i] for row in body.values()) if text]
        if not labels or any(BLANK.fullmatch(text) for text in labels) or all(map(is_number, labels)):
            return
        if not next(iter(body.values()))[i] and len(set(labels)) < len(labels):
            return  # a remark on some rows
        filled = set()
        for _, block in groupby(body, lambda number: bisect(breaks, number - 1)):
            numbers = list(block)
            named = [body[number][i] for number in numbers if body[number][i]]
            # Between two rules, a single label may stand at any height.
            label = named[0] if len(named) == 1 and len(numbers) < len(body) else ""
            for number in numbers:
                row = body[number]
                own = any(
                    text.isdigit() or not is_number(text)
                    for text in row[i + 1 : -1][:3]
                    if not BLANK.fullmatch(text)
                )
                if not row[i] and number in grouped and own:
                    row[i] = label
                    filled.add(number)
                label = row[i] or label
        grouped = filled


def _complete_names(body: dict[int, list[str]]) -> None:
    """'+ ours' under each of several rows continues the name above it."""
    added = [row[0] for row in body.values() if re.match(r"\+ ?[^\W\d]|w/", row[0])]
    if len(set(added)) < len(added):
        base, continuing = "", set(added)
        for row in body.values():
            base, row[0] = (base, f"{base} {row[0]}".strip()) if row[0] in continuing else (row[0], row[0])


def _texts(row: Row) -> list[str]:
    """A number that spans columns stands once."""
    return [
        "" if cell is left and is_number(cell.text) else cell.text for left, cell in pairwise([EMPTY, *row])
    ]


def _without_spacers(rows: dict[int, Row]) -> dict[int, Row]:
    check_width(width := max(map(len, rows.values())))
    rows = {number: row + [EMPTY] * (width - len(row)) for number, row in rows.items()}
    kept = {i for row in rows.values() for i, cell in enumerate(row) if cell.text and cell.columns == 1}
    for row in rows.values():
        for _, span in groupby(range(width), lambda i, row=row: id(row[i])):  # type: ignore[misc]
            if row[(places := list(span))[0]].text and kept.isdisjoint(places):
                kept.add(places[0])
    return {number: [row[i] for i in sorted(kept)] for number, row in rows.items()}


def as_grid(table: Printed) -> pd.DataFrame | None:
    """None if the table has no body."""
    rows = {number: row for number, row in enumerate(table.rows, 1) if any(cell.text for cell in row)}
    if len(rows) < 2:
        return None
    rows = _without_spacers(rows)
    above = list(takewhile(lambda number: rows[number][0].text and _only_text(rows[number]), rows))
    titles = [_only_text(rows.pop(number)) for number in above]
    if len(numbers := list(rows)) < 2:
        return None
    rule = next((bisect(numbers, rule) for rule in table.rules if rule >= numbers[0]), 0)
    size = _header_size(list(rows.values()), rule)
    header = [[cell.text for cell in rows[number]] for number in numbers[:size]]
    spans = any(cell.columns > 1 for number in numbers[:size] for cell in rows[number])
    levels = header if spans else [*(spread_groups(*pair) for pair in pairwise(header)), *header[-1:]]
    levels = [["" if at and not text.strip("-–— ") else text for text in row] for at, row in enumerate(levels)]
    named = headings(list(zip(*levels, strict=True))) if size else numbered_headings(len(rows[numbers[0]]))
    body, sections, section, breaks = {}, {}, "", list(table.rules)
    for number in numbers[size:]:
        if text := _only_text(rows[number]):
            section = text
            breaks.append(number)
        elif [cell.text for cell in rows[number]] not in header and not all(
            re.fullmatch(r"[-:=]*", cell.text) for cell in rows[number]
        ):
            body[number], sections[number] = _texts(rows[number]), section
    if not body:
        return None
    _fill_groups(body, sorted(breaks))
    _complete_names(body)
    bold = {
        (n, name)
        for n in body
        for name, cell, text in zip(named, rows[n], body[n], strict=True)
        if cell.bold and text
    }
    return described(
        pd.DataFrame(list(body.values()), list(body), list(named), dtype="str"),
        named,
        title=" ".join(filter(None, [table.title, *titles])),
        heading=table.heading,
        sections={number: text for number, text in sections.items() if text},
        bold=bold,
        document=True,
    )
