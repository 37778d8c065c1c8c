"""The tables of a Markdown document, as GitHub shows them."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from evalbook.tabular import html
from evalbook.tabular.printed import Printed

_FOOTNOTE = re.compile(r"\[\^[\w-]+\]")
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_TAG_ABOVE_TABLE = re.compile(r"^(<[^|\n]*>)[ \t]*\n(?=[ \t]*\|)", re.MULTILINE)


def tables(text: str) -> Iterator[Printed]:
    text = _TAG_ABOVE_TABLE.sub(r"\1\n\n", _FOOTNOTE.sub("", _FRONT_MATTER.sub("", text)))
    return html.tables(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))
