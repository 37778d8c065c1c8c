"""Tables from papers and model cards, in Markdown or LaTeX."""

import html
import re
from collections.abc import Iterator
from itertools import takewhile

import pandas as pd

from evalbook.errors import InputError
from evalbook.readers.columns import is_metric
from evalbook.readers.source import Source
from evalbook.scores import direction
from evalbook.tabular.file import too_large
from evalbook.tabular.grids import NUMERIC, headings, titled

MAX_BYTES = 8 << 20
MAX_NESTING = 50
MAX_CELL = 2000  # characters
_RULE = re.compile(r"^[ \t]*+\|?(?:[ \t]*+:?-++:?[ \t]*+\|)++(?:[ \t]*+:?-++:?)?[ \t]*+\r?$", re.MULTILINE)
_TABULAR = r"\{(?:tabular[x*y]?|longtable|tblr|NiceTabular|tabu)\}"
_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
_OPTION = r"(?:\s*\[[^\]]*\])*"
_LINES = re.compile(
    rf"\\(?:(?:top|mid|bottom)rule|hline|hdashline|addlinespace|end(?:first)?head|end(?:last)?foot){_OPTION}"
    rf"|\\(?:cmidrule|cline|cdashline|hhline|noalign|Xhline|specialrule|rowcolor|arrayrulecolor|caption|label)"
    rf"{_OPTION}(?:\([^)]*\))?(?:{_GROUP})+"
)
# Commands, by how many of their arguments are no part of the text.
_SKIP_ONE = (
    "cite citep citet citealp citeyear footnote tnote textsuperscript ref label cellcolor color vspace hspace"
    " phantom hphantom vphantom textcolor colorbox rotatebox scalebox raisebox parbox href includegraphics"
)
_SKIPS = dict.fromkeys(_SKIP_ONE.split(), 1)
_SKIPS |= dict.fromkeys(["rule", "fontsize", "resizebox", "multirow", "multicolumn"], 2)
_SYMBOLS = {"pm": "±", "textpm": "±", "uparrow": "↑", "downarrow": "↓", "times": "×", "sim": "~", "approx": "≈"}
_SYMBOLS |= {"dagger": "", "ddagger": "", "dag": "", "ddag": "", "star": "", "ast": "", "textendash": "–"}
_SYMBOLS |= {"textemdash": "—", "checkmark": "✓", "cmark": "✓", "xmark": "✗", "Delta": "Δ", "textminus": "-"}
_STYLES = re.compile(
    r"bf|it|em|sc|tt|rm|sf|[a-z]*(series|shape|family|size|skip|quad|space)|tiny|small|large|Large|centering"
    r"|boldmath|strut|selectfont|newline|footnotemark|hfill|relax|(text|math)[a-z]+|underline|uline|bm|emph|text"
)


def recognise(source: Source) -> bool:
    if source.opening[:1] in "{[" and source.path.suffix not in (".md", ".tex"):
        return False
    if source.path.suffix.lower() in (".md", ".markdown", ".tex"):
        return True
    return source.path.stat().st_size <= MAX_BYTES and bool(
        _RULE.search(source.opening)
        or re.search(rf"^[^\",]*\\begin{_TABULAR}|^\\toprule", source.opening, re.MULTILINE)
    )


def _bounded(cell: str) -> str:
    if len(cell := " ".join(cell.split())) > MAX_CELL:
        raise InputError(f"the cell '{cell[:30]}…' has more than {MAX_CELL:,} characters.")
    return cell


def _closing(latex: str, start: int) -> int:
    """Where the brace group that opens at `start` ends."""
    depth = 0
    for brace in re.compile(r"\\.|[{}]").finditer(latex, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth > MAX_NESTING:
            raise InputError(f"braces are nested more than {MAX_NESTING} deep.")
        if depth == 0:
            return brace.end()
    raise InputError(f"a brace is never closed after '{latex[max(start - 20, 0) : start + 20].strip()}'.")


def _arguments(latex: str, at: int, count: int) -> tuple[list[str], int]:
    """Up to `count` arguments from `at` on, without the optional ones, and where they end."""
    found: list[str] = []
    while len(found) < count and (gap := re.compile(rf"{_OPTION}\s*(?=[{{*=])").match(latex, at)):
        at = _closing(latex, gap.end()) if latex[gap.end()] == "{" else gap.end() + 1
        found.append(latex[gap.end() + 1 : at - 1])
    return found, at


def _words(latex: str) -> str:
    """A cell of LaTeX as plain text."""
    latex = _bounded(latex)
    latex = re.sub(
        r"\^\s*(\{(?!\s*\\pm)[^{}]*\}|\\[a-z]+|[*†‡\w])", "", re.sub(r"10\^\{?(-?\d+)\}?", r"10ˆ\1", latex)
    )
    parts, at = [], 0
    while command := re.compile(r"\\([A-Za-z]+|.)|[_^](?=[{\\])|[{}$~]", re.DOTALL).search(latex, at):
        parts.append(latex[at : command.start()])
        name, at = command[1], command.end()
        after_number = re.search(r"\d%?\s*$", "".join(parts))
        if name in _SKIPS:
            at = _arguments(latex, at, _SKIPS[name])[1]
        elif name in _SYMBOLS:
            parts.append(_SYMBOLS[name])
        elif name and not name.isalpha():
            parts.append(name if name in "%$&#_" else "" if name in "!()" else " ")
        elif name and not _STYLES.fullmatch(name):  # the author's own: a model's name, or a wrapper
            wraps = re.compile(rf"{_OPTION}\s*(?=\{{(?!\}}))").match(latex, at)
            parts.append(" " if wraps else name)
            at = wraps.end() if wraps else at
        elif command[0] == "~" or (after_number and (name or command[0] == "_")):
            parts.append(" ")
    plain = " ".join("".join([*parts, latex[at:]]).replace("ˆ", "^").split())
    return re.sub(r"^([-\d.]+%?) ([-+]?\d*\.\d+%?)$", r"\1 (\2)", plain)  # a subscript: a deviation or a gain


def _split(latex: str, separator: str) -> list[str]:
    """Split outside braces."""
    parts, start, at = [], 0, 0
    while found := re.compile(rf"({separator})|\\.|\{{", re.DOTALL).search(latex, at):
        at = _closing(latex, found.start()) if found[0] == "{" else found.end()
        if found[1]:
            parts.append(latex[start : found.start()])
            start = at
    return [*parts, latex[start:]]


def _bodies(latex: str) -> Iterator[str]:
    """What is inside each table. A table within a cell only breaks its lines."""
    inside, depth, at = [], 0, 0
    for edge in re.finditer(rf"\\(begin|end){_TABULAR}", latex):
        if depth:
            inside.append(
                latex[at : edge.start()].replace("\\\\", " ") if depth > 1 else latex[at : edge.start()]
            )
        depth = max(0, depth + (1 if edge[1] == "begin" else -1))
        layout = 1 + bool(re.search(r"[x*y]\}", edge[0]))
        at = _arguments(latex, edge.end(), layout)[1] if edge[1] == "begin" else edge.end()
        if depth == 0 and inside:
            yield "".join(inside)
            inside = []
    if depth:
        raise InputError("a tabular is never ended; the file may be cut off.")
    if not at and "&" in latex and "\\\\" in latex:  # rows pasted without their environment
        yield latex


def _captioned(latex: str) -> Iterator[tuple[str, str]]:
    """Each table's caption, or '', and its body."""
    floats = [each for each in re.split(r"\\(?:begin|end)\{table\*?\}", latex) if re.search(_TABULAR, each)]
    for each in floats or [latex]:
        captions = re.findall(rf"\\caption{_OPTION}\s*({_GROUP})", each)
        caption = re.sub(r"\\text\w+|[{}$]", "", captions[0]) if len(captions) == 1 else ""
        yield from ((caption, body) for body in _bodies(each))


def _latex(source: str) -> Iterator[list[list[str]]]:
    latex = re.sub(r"(?<!\\)((?:\\\\)*)%.*", r"\1", source)
    macros = dict(re.findall(rf"\\(?:(?:re)?newcommand\*?|def)\s*\{{?\\([A-Za-z]+)\}}?\s*({_GROUP})", latex))
    for caption, body in _captioned(latex):
        body = re.sub(r"\\([A-Za-z]+)", lambda name: macros.get(name[1], name[0])[:500], body)
        rows: list[list[str]] = []
        upward = []
        for line in _split(body, rf"(?:\\\\\*?|\\tabularnewline){_OPTION}"):
            row: list[str] = []
            for cell in _split(_LINES.sub("", line), "&"):
                span = re.search(r"\\multicolumn\s*\{\s*(\d{1,3})\s*\}", cell)
                if above := re.search(r"\\multirow\s*\{\s*-(\d+)", cell):
                    upward.append((len(rows), len(row), int(above[1])))
                row += [_words(cell)] * (int(span[1]) if span else 1)
            rows += [row] if any(row) else []
        for at, column, count in upward:
            for row in rows[max(at - count + 1, 0) : at]:
                row[column : column + 1] = rows[at][column : column + 1]
        yield [[caption], *rows]


def _inline(cell: str) -> str:
    """A cell of Markdown as plain text."""
    cell = _bounded(cell)
    cell = re.sub(r"<sup>(?!\s*±).*?</sup>|\[\^\w+\]|!\[[^\]]*\]\([^)]*\)", "", cell)
    cell = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", re.sub(r"<br\s*/?>|<sub>", " ", cell))
    cell = re.sub(
        r"</?(a|b|i|u|em|strong|span|sub|sup|small|code|font|div|p|ins|mark|center|nobr|img)\b[^>]*>", "", cell
    )
    cell = re.sub(r"(?<!\\)\$([^$]*[\\^_][^$]*)\$", lambda math: _words(math[1]), cell)
    for mark in (r"\*\*", "__", r"\*", "_", "`"):
        cell = re.sub(rf"(?<![\w\\]){mark}(\S(?:.*?\S)??){mark}(?![^\W_])", r"\1", cell)
    return " ".join(html.unescape(re.sub(r"\\([^\w\s]|_)", r"\1", cell)).split())


def _markdown(source: str) -> Iterator[list[list[str]]]:
    lines = source.split("\n")
    end = 0
    for at, line in enumerate(lines):
        if at > end and _RULE.match(line):
            end = next((i for i in range(at + 1, len(lines)) if "|" not in lines[i]), len(lines))
            kept = [each.strip() for each in [lines[at - 1], *lines[at + 1 : end]] if not _RULE.match(each)]
            above = next((each for each in reversed(lines[max(at - 4, 0) : at - 1]) if each.strip()), "")
            yield [["" if "|" in above else above]] + [
                [_inline(cell) for cell in re.split(r"(?<!\\)\|", each.removeprefix("|").removesuffix("|"))]
                for each in kept
            ]


def _grid(rows: list[list[str]]) -> pd.DataFrame | None:
    """Rows as a grid. Headings may take several rows, and an empty leading cell repeats the one above."""
    width = max(map(len, rows), default=0)
    above = list(takewhile(lambda row: len(set(row) - {""}) <= 1, rows))
    # A row of one text, however many columns it spans, is a title or a subheading.
    rows = [
        row
        for row in rows
        if len(set(row) - {""}) > 1 or (not row[0] and any(row)) or NUMERIC.fullmatch(row[-1])
    ]
    if len(rows) < 2:
        return None
    top = 1
    while (
        top < min(len(rows) - 1, 4)
        and not any(map(NUMERIC.fullmatch, rows[top]))
        and _continues(rows[top - 1], rows[top])
    ):
        top += 1
    for number, row in enumerate(rows[top:], top + 1):
        if len(row) != len(rows[top - 1]) and any(map(NUMERIC.fullmatch, row)):
            raise InputError(
                f"row {number} of the table ('{next(filter(None, row))}') has {len(row)} cells "
                f"and the header has {len(rows[top - 1])}."
            )
    padded = [row + [""] * (width - len(row)) for row in rows]
    grid = pd.DataFrame(padded[top:], range(top + 1, len(rows) + 1), _headings(padded[:top]), dtype="str")
    for name in grid.columns[:2]:
        if grid[name].str.fullmatch(NUMERIC.pattern).mean() > 0.5 or (grid[name] != "").all():
            break
        grid[name] = grid[name].replace("", None).ffill().fillna("")
    first = grid.iloc[:, 0]
    if (added := first.str.match(r"\+ ?[^\W\d]|w/")).any() and first[added].duplicated().any():
        # '+ ours' under each of several baselines is as many models.
        grid.iloc[:, 0] = first.mask(added, first.mask(added).ffill().fillna("") + " " + first).str.strip()
    return titled(grid, above)


def _continues(above: list[str], row: list[str]) -> bool:
    """Whether a row without numbers is more of the header: under spanning cells, or beside an empty corner."""
    return (
        len(set(above)) < len(above)
        or not any(row[:2])
        or (not row[0] and bool(above[0]))
        or (not any(above[:1]) and len(above) < len(row))
    )


def _headings(rows: list[list[str]]) -> list[str]:
    """Where the last row of headings tells the columns apart by itself, the groups above it add nothing."""
    last = [next(filter(None, reversed(parts)), "") for parts in zip(*rows, strict=True)]
    grouped = len(set(rows[0]) - {""}) < len([cell for cell in rows[0] if cell])
    grouped &= not any(direction("", cell) for cell in rows[0])  # 'Error ↓' above the tasks
    return headings(
        [last] if grouped and len(set(last)) == len(last) and not any(map(is_metric, last)) else rows
    )


def read_grids(source: Source) -> dict[str, pd.DataFrame]:
    """The tables of a document, by their numbers."""
    if len(source.data) > MAX_BYTES:
        raise too_large("the document", MAX_BYTES)
    document = re.sub(r"\r\n?", "\n", source.text)
    tables = list(_markdown(document)) or list(_latex(document))
    grids: dict[str, pd.DataFrame] = {}
    for number, rows in enumerate(tables, 1):
        if source.options.table in (None, "all", str(number)) or len(tables) == 1:
            grid = _grid(rows)
            grids |= {} if grid is None else {f"table {number}" if len(tables) > 1 else "": grid}
    return grids
