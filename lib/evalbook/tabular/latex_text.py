"""LaTeX as parsed nodes, and those as text."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec
from pylatexenc.latexwalker import LatexCharsNode, LatexEnvironmentNode, LatexGroupNode, LatexMacroNode

from evalbook.errors import InputError
from evalbook.tabular.markup import BOLD, END, LOWERED, RAISED, is_number, unmarked

MAX_NESTING = 50
MACRO, MACRO_END = "\ufdd4", "\ufdd5"  # around the name of a macro that is not defined


def _each(arguments: dict[str, str]) -> dict[str, str]:
    return {name: signature for signature, names in arguments.items() for name in names.split()}


RULES = _each(
    {"[": "toprule midrule bottomrule hdashline", "": "hline", "{": "Xhline hhline", "{{{": "specialrule"}
)
# Commands by their arguments. These print nothing that belongs to the cell,
_SILENT = RULES | _each(
    {
        "*[[{": "cite citep citet citealp citealt citeyear citeyearpar parencite autocite newcite shortcite includegraphics",
        "*[{": "footnote footnotetext tablefootnote tnote ref cref Cref autoref label vspace caption color cellcolor"
        " rowcolor arrayrulecolor phantom hphantom vphantom noalign cline cdashline cmidrule rowfont SetRow",
        "[": "footnotemark addlinespace",
        "[{{": "rule fontsize setlength addtolength renewcommand",
        "": "endhead endfirsthead endfoot endlastfoot xspace dagger ddagger dag ddag star ast textdagger textdaggerdbl"
        " left right displaystyle scriptstyle scriptscriptstyle protect relax strut selectfont centering arraybackslash"
        " raggedright raggedleft unskip ignorespaces morecmidrules ! / -",
    }
)
# and these print their last argument.
_WRAPPERS = _each(
    {
        "{": "textbf mathbf bm boldsymbol pmb textsubscript textsuperscript ding url mbox text emph underline uline",
        "[{": "makecell thead shortstack num tablenum",
        "[[{": "makebox",
        "[{{": "textcolor colorbox rotatebox href hyperlink diagbox backslashbox",
        "{[{": "scalebox",
        "{[[{": "raisebox",
        "[[[{{": "parbox",
        "{{": "adjustbox",
        "{{{": "multicolumn",
        "*{{{": "resizebox",
        "[{[{[{": "multirow",
        "{[{ ": "multirowcell",
    }
)
_BOLD = {"textbf", "mathbf", "bm", "boldsymbol", "pmb", "bf", "bfseries", "boldmath"}
_SYMBOLS = {"cmark": "✓", "checkmark": "✓", "Checkmark": "✓", "xmark": "✗", "XSolidBrush": "✗", "textpm": "±"}
_SYMBOLS |= {
    "sim": "~",
    "textminus": "-",
    "textendash": "–",
    "textemdash": "—",
    "cdot": "·",
    "_": "_",
    "$": "$",
}
_SYMBOLS |= dict.fromkeys(
    ["\\", "newline", "hspace", "hfill", "quad", "qquad", "enspace", "par", *" ,;:\n"], " "
)
_DINGS = {"51": "✓", "52": "✓", "53": "✗", "54": "✗", "55": "✗", "56": "✗"}
_STYLE = re.compile(
    r"it|em|sc|sl|tt|rm|sf|[a-z]*(series|shape|family|size|skip|space|font)|tiny|small|large|Large"
    r"|text(it|sc|sl|tt|rm|sf|up|md|normal)|math(it|rm|sf|tt|cal|bb)|ensuremath|operatorname"
)
KNOWN = {*_SILENT, *_WRAPPERS, *_SYMBOLS}
TABULARS = _each(
    {
        "[{": "tabular longtable tblr longtblr NiceTabular tabu array supertabular",
        "{[{": "tabular* tabularx tabulary",
    }
)

_UNICODE = latex2text.LatexNodes2Text()
_CONTEXT = latexwalker.get_default_latex_context_db()
_CONTEXT.add_context_category(
    "tables",
    prepend=True,
    macros=[
        *(macrospec.MacroSpec(name, signature.strip()) for name, signature in (_SILENT | _WRAPPERS).items()),
        *(macrospec.MacroSpec(name, "") for name in ("textit", "textsc", "texttt", "mathrm", "ensuremath")),
        macrospec.MacroSpec("tabularnewline", "["),
    ],
    environments=[macrospec.EnvironmentSpec(name, signature) for name, signature in TABULARS.items()],
)


def group_end(latex: str, start: int) -> int:
    """Where the braces that open at `start` close. pylatexenc would parse all within, and recurse without a bound."""
    depth = 0
    for brace in re.compile(r"\\.|[{}]").finditer(latex, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth > MAX_NESTING:
            raise InputError(f"braces are nested more than {MAX_NESTING} deep.")
        if depth == 0:
            return brace.end()
    raise InputError(f"a brace is never closed after '{latex[max(start - 20, 0) : start + 20].strip()}'.")


def _scripts(latex: str) -> str:
    return re.sub(
        r"(?<!\\)[_^]", lambda mark: r"\textsubscript " if mark[0] == "_" else r"\textsuperscript ", latex
    )


def parse(latex: str) -> list[Any]:
    """Mathematics is read as text with sub- and superscripts, so that a stray $ cannot swallow rows."""
    latex = re.sub(
        r"(?<!\\)\$((?:[^$&\\]|\\[^\\])*)\$|\\\((.*?)\\\)",
        lambda math: _scripts(math[1] or math[2] or ""),
        latex,
    )
    latex = re.sub(r"(?<!\\)[_^](?=[{\\])", lambda mark: _scripts(mark[0]), re.sub(r"(?<!\\)\$", "", latex))
    latex = re.sub(
        r"(\\cmidrule\s*(?:\[[^\]]*\])?)\s*\([^()]*\)", r"\1", latex
    )  # the only argument in round brackets
    at = 0
    while brace := re.compile(r"\\.|\{").search(latex, at):
        at = group_end(latex, brace.start()) if brace[0] == "{" else brace.end()
    try:  # pylatexenc cannot end on a command that may take an argument
        return list(
            latexwalker.LatexWalker(latex + "{}", _CONTEXT, tolerant_parsing=False).get_latex_nodes()[0]
        )
    except latexwalker.LatexWalkerError as error:
        at = getattr(error, "pos", None) or 0
        raise InputError(
            f"not valid LaTeX near '{' '.join(latex[max(at - 30, 0) : at + 30].split())}'."
        ) from None
    except RecursionError:
        raise InputError(f"commands are nested more than {MAX_NESTING} deep.") from None


def arguments(node: Any) -> list[Any]:
    return node.nodeargd.argnlist if getattr(node, "nodeargd", None) else []


def walk(nodes: Sequence[Any]) -> Iterator[Any]:
    """Every node, but for those of a table within a cell."""
    for node in filter(None, nodes):
        yield node
        yield from walk(node.nodelist if isinstance(node, LatexGroupNode) else arguments(node))


def _command(node: Any) -> str | None:
    """What a command prints; None if it is not known."""
    name = node.macroname
    if name == "xspace":
        return str(node.macro_post_space)
    if name in _SILENT or _STYLE.fullmatch(name):
        return " " if name.endswith(("size", "small", "tiny", "space")) else ""
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    if name in _WRAPPERS or name in _BOLD:
        inner = marked(arguments(node)[-2:-1] if name in ("diagbox", "backslashbox") else arguments(node)[-1:])
        if name.endswith("script"):
            return (LOWERED if name == "textsubscript" else RAISED) + inner + END
        return _DINGS.get(inner, "") if name == "ding" else BOLD * (name in _BOLD) + inner
    if name == "frac":
        return "/".join(marked([part]) for part in arguments(node))
    is_accent = len(name) == 1 and arguments(node) and len(node.latex_verbatim()) < 8
    symbol = getattr(_UNICODE.latex_context.get_macro_spec(name), "simplify_repl", None)
    if symbol is not None and is_accent:
        return str(_UNICODE.node_to_text(node))
    if isinstance(symbol, str) and (symbol == "%" or "%" not in symbol):  # any other % stands for an argument
        return symbol
    return marked(arguments(node)[-1:]) if arguments(node) else None


def marked(nodes: Sequence[Any]) -> str:
    """The text of nodes, with what is bold, raised, lowered or undefined marked."""
    parts, queue = [], [node for node in reversed(nodes) if node is not None]
    while queue:
        node = queue.pop()
        if isinstance(node, LatexCharsNode):
            parts.append(node.chars)
        elif isinstance(node, LatexGroupNode | LatexEnvironmentNode):
            parts.append(marked(node.nodelist))
        elif not isinstance(node, LatexMacroNode):
            parts.append(" " if getattr(node, "specials_chars", "") in "&~" else node.latex_verbatim())
        elif (text := _command(node)) is not None:
            parts.append(
                text + (node.macro_post_space if text.strip(BOLD + " ") and not arguments(node) else "")
            )
        else:
            given = []
            while queue and isinstance(queue[-1], LatexGroupNode):
                given.append(marked([queue.pop()]))
            # With arguments it wraps them, and beside a number the others are colours and the like.
            given = [text for text in given if is_number(unmarked(text))] or list(filter(str.strip, given))
            parts.append(
                " " + " ".join(given) if given else MACRO + node.macroname + MACRO_END + node.macro_post_space
            )
    return "".join(parts)


def math(latex: str) -> str:
    """A formula within Markdown or HTML, where % starts no comment."""
    try:
        text = marked(parse("$" + re.sub(r"(?<!\\)%", r"\\%", latex) + "$"))
    except InputError:
        return latex
    return re.sub(f"[{MACRO}{MACRO_END}]", "", text)
