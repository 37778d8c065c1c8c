"""Find the answer in what a language model wrote."""

import re
import unicodedata
from decimal import Decimal

from evalbook.prompts import CUT_OFF, UNPARSED, Prompt

_NUMBER = re.compile(
    r"(?:(?<![\w)])-)?\$?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)?(?:/\d+)?"
)
_MARKER = re.compile(r"####|\\boxed\{|\banswer(?: is\b(?! not\b):?|[*_ ]*:)", re.IGNORECASE)
# '#### Step 2' with text under it is a Markdown heading, and marks no answer.
_HEADING = re.compile(r"(?m)^ *#{4,}(?= *\**(?:\d+[.)] +\**)?[^\W\d_].*\n\s*\S)")
_END_OF_THOUGHT = re.compile(r"</think>|<\|channel\|>final<\|message\|>|assistantfinal")
_LATEX = (
    (r"\{,\}|,\\!", ","),
    (r"\\[dt]?frac\{(-?\d+)\}\{(\d+)\}", r"\1/\2"),
    (r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}", r"\1"),
    (r"\\([$%])", r"\1"),
)
_DRESSING = " \t\r\n*_`\"'“”‘’"


def _final(reply: str) -> tuple[str, bool]:
    """What follows the last marker such as '####' or 'the answer is', and whether there was one."""
    reply = _HEADING.sub("", _END_OF_THOUGHT.split(reply)[-1]).replace("−", "-")
    for latex, plain in _LATEX:
        reply = re.sub(latex, plain, reply)
    *before, last = _MARKER.split(reply)
    if before and last.count("}") > last.count("{"):
        last = last[: last.rindex("}")]
    return last.strip(_DRESSING), bool(before)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text.strip().replace("−", "-")) is not None


def normalised(answer: str) -> str:
    """An answer without what does not matter: case, articles, closing punctuation, and how a number is set."""
    answer = unicodedata.normalize("NFKC", answer).replace("−", "-").casefold().strip(_DRESSING)
    answer = answer.rstrip(".,;:!?。" + _DRESSING) or answer
    if is_number(answer) and "/" not in answer:
        return f"{Decimal(re.sub('[$,]', '', answer)).normalize():zf}"
    return re.sub(r"^(?:an?|the) ", "", " ".join(answer.split()))


def short_answer(reply: str, numeric: bool) -> str:
    """The first number or line after the last marker; without a marker, the last number or the first line."""
    if reply in (CUT_OFF, UNPARSED):
        return reply
    final, marked = _final(reply)
    if numeric:
        numbers = _NUMBER.findall(final)
        return numbers[0 if marked else -1] if numbers else UNPARSED
    return final.partition("\n")[0].strip(_DRESSING) or UNPARSED


def choice(reply: str, prompt: Prompt) -> str:
    """The option that a reply picks, by its label or its text. A reply that could mean two picks none."""
    final = _final(reply)[0]
    line = final.partition("\n")[0].strip(_DRESSING)
    labels = {
        label.strip("()[].: "): option for label, option in zip(prompt.labels, prompt.options, strict=False)
    }

    def mentions(word: str, text: str) -> bool:
        return re.search(rf"(?<![\w.]){re.escape(word)}(?![\w'’]|\.\d)", text) is not None

    opening = re.match(
        r"(?:option |choice )?[(\[]?(\w+)\**(?:[)\]:]|\.(?!\d)|\s+[-–—]\s|$)", line, re.IGNORECASE
    )
    named = [option for option in prompt.options if mentions(normalised(option), final.casefold())]
    readings = (
        [option for label, option in labels.items() if opening and label.casefold() == opening[1].casefold()],
        [option for option in prompt.options if option == line],
        [option for option in prompt.options if normalised(option) == normalised(line)],
        # 'not good' also mentions 'good'; and 'A', 'a' and 'I' before a word are words.
        [option for option in named if not any(option != other and option in other for other in named)]
        + [
            option
            for label, option in labels.items()
            if not label.isdigit() and mentions(label, re.sub(r"\b[AaIi] (?!(?:or|and|is)\b)(?=\w)", "", final))
        ],
    )
    found = set(next((reading for reading in readings if reading), ()))
    return found.pop() if len(found) == 1 else UNPARSED
