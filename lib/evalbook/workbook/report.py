"""Executed notebooks as one offline HTML page."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import mistune
from markupsafe import Markup
from nbformat import NotebookNode

from evalbook.sections import SECTION_MIME
from evalbook.sections.answers import NOTHING
from evalbook.sections.tables import escape, prose
from evalbook.workbook.kernels import Executed
from evalbook.workbook.notebooks import SUMMARY, tagged

_markdown = mistune.create_markdown(plugins=["table", "strikethrough"])
_NOTEBOOK_ONLY = re.compile(r'<p class="notebook-only">.*?</p>', re.DOTALL)
_HEADING = re.compile(r"^(#{1,5}) +(.+?) *$", re.MULTILINE)


@dataclass
class Chapter:
    """A notebook's part of the page."""

    anchor: str
    title: str
    parts: list[Markup] = field(default_factory=list)
    contents: list[tuple[str, str]] = field(default_factory=list)
    absent: list[tuple[str, Markup]] = field(default_factory=list)


def _output(output: NotebookNode) -> str:
    data = output.get("data", {})
    words = data.get("text/plain") or output.get("text", "")
    for kind in ("image/svg+xml", "image/png", "image/jpeg"):
        if kind in data:
            # In an <img>, an SVG can run nothing, and its ids cannot clash with another's.
            content = base64.b64encode(data[kind].encode()).decode() if "svg" in kind else data[kind]
            image = Markup('<img src="data:{};base64,{}" alt="{}">').format(kind, content.strip(), words)
            return f'<figure class="scroll">{image}</figure>'
    if "text/html" in data:
        return _NOTEBOOK_ONLY.sub("", data["text/html"])
    if "text/markdown" in data:
        return str(_markdown(data["text/markdown"]))
    return f"<pre>{escape(words)}</pre>" if words and output.get("name") != "stderr" else ""


def _blocks(cells: Sequence[NotebookNode]) -> list[list[NotebookNode]]:
    """The cells, split before each heading."""
    blocks: list[list[NotebookNode]] = []
    for cell in cells:
        if not blocks or (cell.cell_type == "markdown" and _HEADING.match(cell.source)):
            blocks.append([])
        blocks[-1].append(cell)
    return blocks


def _chapter(anchor: str, title: str, cells: Sequence[NotebookNode], error: str | None = None) -> Chapter:
    chapter = Chapter(anchor, title)
    for block in _blocks(cells):
        outputs = [
            output
            for cell in block
            for output in cell.get("outputs", ())
            if output.output_type != "error" and output.get("data", {}).get("text/html") != NOTHING
        ]
        supply = [output.get("data", {}).get(SECTION_MIME, {}).get("absent") for output in outputs]
        heading = _HEADING.match(block[0].source) if block[0].cell_type == "markdown" else None
        inner = heading is not None and len(heading[1]) > 1
        if heading and inner and outputs and all(supply):
            chapter.absent.append((heading[2], Markup(prose(" ".join(dict.fromkeys(supply))))))
            continue
        if error and inner and not outputs:
            continue
        if heading and len(heading[1]) == 2:
            chapter.contents.append((f"{anchor}-{len(chapter.contents) + 1}", heading[2]))
            chapter.parts.append(Markup('<span id="{}"></span>').format(chapter.contents[-1][0]))
        for cell in block:
            if cell.cell_type == "markdown":
                chapter.parts.append(
                    Markup(f'<div class="method">{_markdown(_HEADING.sub(_lower, cell.source))}</div>')
                )
            chapter.parts += [Markup(_output(output)) for output in cell.get("outputs", ())]
    if error:
        chapter.parts.append(Markup(f'<p class="crash">{escape(error)}</p>'))
    return chapter


def _lower(heading: re.Match[str]) -> str:
    """A notebook's headings sit one level under the page's own."""
    return f"#{heading[0]}"


def report(name: str, description: str, runs: Mapping[str, Executed]) -> str:
    """The page: the summary first, then each notebook, then the summary's cells tagged `appendix`.

    Code is left out, and so are cells tagged `notebook-only`. Sections without evidence fold into a list.
    """
    chapters, appendix, quotes = [], [], False
    for title, run in runs.items():
        hidden = ("notebook-only", "papermill-error-cell-tag")
        cells = [cell for cell in run.notebook.cells if not any(tagged(cell, tag) for tag in hidden)]
        appendix += [cell for cell in cells if tagged(cell, "appendix")]
        body = [cell for cell in cells if not tagged(cell, "appendix")]
        chapters.append(
            _chapter(re.sub(r"\W+", "-", title), title.replace("_", " ").capitalize(), body, run.error)
        )
        shown = (output.get("data", {}) for cell in cells for output in cell.get("outputs", ()))
        quotes |= any(data.get(SECTION_MIME, {}).get("quotes") for data in shown)
    chapters += [_chapter("appendix", "Appendix", appendix)] if appendix else []
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    template = pages.get_template("report.html.j2")
    return template.render(
        name=name, description=description, chapters=chapters, quotes=quotes, summary=SUMMARY
    )
