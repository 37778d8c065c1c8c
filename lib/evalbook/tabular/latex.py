"""The tables of a LaTeX document."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from evalbook.errors import InputError
from evalbook.tabular import markup
from evalbook.tabular.latex_text import (
    KNOWN,
    MACRO,
    MACRO_END,
    RULES,
    TABULARS,
    arguments,
    group_end,
    marked,
    parse,
    walk,
)
from evalbook.tabular.printed import Printed, check_size

MAX_EXPANSIONS = 12  # macros within macros
MAX_TABLE = 1 << 20  # characters, with macros expanded
_EDGE = re.compile(rf"\\(begin|end)\s*\{{({'|'.join(map(re.escape, TABULARS))})\}}")
_FLOAT = re.compile(r"\\(?:begin|end)\s*\{(?:table|wraptable|sidewaystable|subtable|minipage|figure)\*?\}")
_DEFINITION = re.compile(
    r"\\(?:(?:re)?newcommand|providecommand|DeclareRobustCommand|def)\*?\s*\{?\\([A-Za-z]+)\s*\}?"
    r"\s*(?:\[(\d)\]\s*(?:\[([^\]]*)\])?|((?:#\d)*))\s*(?=\{)"
)
_PROGRAM = re.compile(r"\\(?:if|pgf|tikz|[egx]?def|let|FP|fp|csname|expandafter|[a-z]*@)")
_ARGUMENT = re.compile(r"\s*(?:\[([^\]]*)\]|(\{)|(\\[A-Za-z]+|[^\s&\\}]))")
_UNDEFINED = re.compile(f"{MACRO}([^{MACRO_END}]*){MACRO_END}")


class _Macro(NamedTuple):
    count_: int
    default: str | None
    body: str


def _macros(latex: str) -> dict[str, _Macro]:
    """The author's macros. Those that compute, as for a heat map, are left to be read as undefined."""
    macros = {}
    for found in _DEFINITION.finditer(latex):
        body = latex[found.end() + 1 : group_end(latex, found.end()) - 1]
        if found[1] not in KNOWN and not _PROGRAM.search(body):
            macros[found[1]] = _Macro(int(found[2] or len(found[4]) // 2), found[3], body)
    return macros


def _arguments(latex: str, at: int, count: int, default: str | None = None) -> tuple[list[str], int]:
    """`count` arguments from `at` on, and where they end. The first is optional if it has a `default`."""
    given = [] if default is None else [default]
    while (found := _ARGUMENT.match(latex, at)) and (len(given) < count or (found[1] and given == [default])):
        at = group_end(latex, found.start(2)) if found[2] else found.end()
        if found[1] is None:
            given.append(found[3] or latex[found.end() : at - 1])
        elif default is not None:
            given[0] = found[1]
    return given + [""] * (count - len(given)), at


def _expanded(latex: str, macros: dict[str, _Macro]) -> str:
    for _ in range(MAX_EXPANSIONS):
        parts, at, size = [], 0, len(latex)
        for use in re.finditer(r"\\([A-Za-z]+|.)", latex):
            if use.start() >= at and (macro := macros.get(use[1])):
                given, end = _arguments(latex, use.end(), macro.count_, macro.default)
                pieces = re.split(r"(?<!\\)#(\d)", macro.body)
                pieces[1::2] = ["".join(given[int(number) - 1 : int(number)]) for number in pieces[1::2]]
                if (size := size + sum(map(len, pieces))) > MAX_TABLE:
                    break
                # The braces keep a command at the end of the body from running into the next word.
                parts += [latex[at : use.start()], *pieces, "{}" * latex[end : end + 1].isalpha()]
                at = end
        if size > MAX_TABLE:
            raise InputError(f"with its macros expanded, a table has more than {MAX_TABLE:,} characters.")
        if not parts:
            break
        latex = "".join([*parts, latex[at:]])
    return latex


def _spans(latex: str) -> Iterator[tuple[int, int]]:
    """Where the inside of each table lies. One within a cell only breaks its lines."""
    starts: list[int] = []
    inner: list[tuple[int, int]] = []
    for edge in _EDGE.finditer(latex):
        if edge[1] == "begin" and (starts or edge[2] != "array"):
            starts.append(_arguments(latex, edge.end(), TABULARS[edge[2]].count("{"))[1])
        elif edge[1] == "end" and starts:
            span = starts.pop(), edge.start()
            if not starts:
                yield from inner or [span]  # a table of tables only lays out the page
                inner = []
            elif latex.count("&", *span) > 3 and latex.count("\\\\", *span) > 1:
                inner.append(span)
    if starts:
        raise InputError("a tabular is never ended; the file may be cut off.")
    if not _EDGE.search(latex) and "&" in latex and "\\\\" in latex and "\\begin" not in latex:
        yield 0, len(latex)  # rows pasted without their environment


def _span(nodes: list[Any], command: str, place: int) -> int:
    for node in walk(nodes):
        if getattr(node, "macroname", "") == command:
            count = re.match(r"\s*-?\d{1,3}", marked(arguments(node)[place : place + 1]))
            return (int(count[0]) or 1) if count else 1
    return 1


def _plain(text: str, padding: set[str]) -> str:
    return _UNDEFINED.sub(lambda macro: "" if macro[1] in padding else macro[1], text)


def _unwrapped(nodes: list[Any]) -> Iterator[Any]:
    """Braces around several cells can only be the argument of a macro that colours the row."""
    for node, following in zip(nodes, [*nodes[1:], None], strict=True):
        if _holds_cells(node):
            yield from _unwrapped(node.nodelist)
        elif not (_holds_cells(following) and getattr(node, "macroname", "\\") not in ("\\", *RULES)):
            yield node


def _holds_cells(node: Any) -> bool:
    inside = node.nodelist if getattr(node, "delimiters", None) == ("{", "}") else []
    return any(getattr(each, "specials_chars", "") == "&" for each in inside)


def _table(body: str) -> Printed:
    lines: list[list[list[Any]]] = [[[]]]
    table = Printed([])
    for node in _unwrapped(list(parse(body))):
        name = getattr(node, "macroname", "")
        if name in ("\\", "tabularnewline", "cr"):
            lines.append([[]])
        elif name in RULES:
            table.rules.append(len(lines) - 1)
        elif getattr(node, "specials_chars", "") == "&":
            lines[-1].append([])
        else:
            lines[-1][-1].append(node)
    texts = [[marked(nodes) for nodes in line] for line in lines]
    # An undefined macro beside a number is padding or a mark, there and wherever else it stands.
    padding = {
        name
        for line in texts
        for text in line[1:]
        if MACRO in text
        and not re.search(rf"{MACRO_END}-\d+\s*$", text)  # a name, such as \gpt-4
        and markup.is_number(markup.cell(_UNDEFINED.sub("", text)).text)
        for name in _UNDEFINED.findall(text)
    }
    size = 0
    for line, written in zip(lines, texts, strict=True):
        row = []
        for nodes, text in zip(line, written, strict=True):
            rows = _span(nodes, "multirow", 1) * _span(nodes, "multirowcell", 0)
            cell = markup.cell(_plain(text, padding), abs(_span(nodes, "multicolumn", 0)), rows)
            check_size(size := size + cell.columns)
            row += [cell] * cell.columns
        table.rows.append(row)
    _spread_rows(table)
    return table


def _spread_rows(table: Printed) -> None:
    """A `\\multirow` lies over the empty cells below it, or above it if its count is negative."""
    tall = [(at, i, cell) for at, row in enumerate(table.rows) for i, cell in enumerate(row) if cell.rows != 1]
    for at, i, cell in tall:
        for other in range(at, at + cell.rows, 1 if cell.rows > 0 else -1)[1:]:
            if not 0 <= other < len(table.rows) or i >= len(table.rows[other]) or table.rows[other][i].text:
                break
            table.rows[other][i] = cell


def _words(latex: str, start: int, macros: dict[str, _Macro]) -> str:
    """The argument at `start`, as plain text."""
    argument = _arguments(latex, start, 1)[0][0]
    try:
        return markup.cell(_plain(marked(parse(_expanded(argument, macros))), set())[: markup.MAX_CELL]).text
    except InputError:  # the table is still sound
        return " ".join(argument.split())


def tables(text: str) -> Iterator[Printed | InputError]:
    """In the document's order. A table that cannot be read leaves the others whole."""
    latex = re.sub(r"(?<!\\)((?:\\\\)*)%.*(?:\n[ \t]*)?", r"\1", text)
    latex = re.sub(
        r"\\begin\{comment\}.*?(?:\\end\{comment\}|\Z)|\\iffalse\b.*?\\fi\b", "", latex, flags=re.DOTALL
    )
    macros = _macros(latex)
    defined = [(each.end(), group_end(latex, each.end())) for each in _DEFINITION.finditer(latex)]
    edges = [0, *(edge.start() for edge in _FLOAT.finditer(latex)), len(latex)]
    captions = [each.end() for each in re.finditer(r"\\(?:caption\*?(?![a-z])|captionof\{table\})", latex)]
    sections = [each.end() for each in re.finditer(r"\\(?:sub)*section\*?(?![a-z])", latex)]
    spans = [span for span in _spans(latex) if not any(start < span[0] < end for start, end in defined)]
    for start, end in spans:
        try:
            table = _table(_expanded(latex[start:end], macros))
        except InputError as error:
            yield error
            continue
        left, right = max(edge for edge in edges if edge <= start), min(edge for edge in edges if edge >= end)
        own = [at for at in captions if left <= at < right]
        beside = [span for span in spans if left <= span[0] < right]
        own = [own[beside.index((start, end))]] if len(own) == len(beside) else own
        table.heading = "".join(_words(latex, at, macros) for at in [at for at in sections if at < start][-1:])
        table.title = _words(latex, own[0], macros) if len(own) == 1 else table.heading
        yield table
