"""The verdict as a page."""

from evalbook import text
from evalbook.checks import FAILS, HOLDS, INCONCLUSIVE, NOT_TESTED, PILLARS, Claim
from evalbook.figures import STATUS_COLOURS
from evalbook.sections.answers import Answer, badge
from evalbook.sections.tables import escape, prose
from evalbook.verdict import ERROR, Verdict

QUESTIONS = {
    "scaling": "At other budgets?",
    "robustness": "On changed inputs?",
    "contamination": "Without leaked items?",
    "ranking": "However it is scored?",
}
_TONES = {"supported": HOLDS, "qualified": INCONCLUSIVE, "refuted": FAILS, "incomplete": FAILS}


def claim_sentence(claim: Claim | None) -> str:
    """What was put to the test."""
    if claim is None:
        return "There is no claim to test."
    on = f" on {text.listing(claim.tasks)}" if claim.tasks else ""
    rivals, margin = text.listing(claim.over, 5 if claim.stated else 3), text.number(abs(claim.margin))
    if claim.margin < 0:
        said = f"is less than {margin} behind {rivals}{on}"
    else:
        said = f"beats {rivals}{on}" + (f" by more than {margin}" if claim.margin else "")
    if claim.stated:
        return f"The claim: {claim.model} {said}."
    return f"No claim was stated, so this tests whether the top model {said}."


class Front(Verdict):
    """A verdict that displays as the first screen of a report, with a row for each pillar."""

    def __repr__(self) -> str:
        return f"{self.title}: {self.sentence}"

    def _row(self, pillar: str) -> str:
        status = self.status(pillar)
        found = Answer(pillar, self.checks.get(pillar, ())).sentence
        left = 'style="text-align:left"'
        return (
            f'<tr><th {left}><a href="#{pillar}">{pillar.capitalize()}</a><br>'
            f'<span class="note" style="font-weight:normal">{QUESTIONS[pillar]}</span></th>'
            f"<td {left}>{badge(status)}</td>"
            f"<td {left}>{prose(self.errors[pillar] if status == ERROR else found)}</td></tr>\n"
        )

    def _repr_html_(self) -> str:
        colour = STATUS_COLOURS[_TONES.get(self.name or "", NOT_TESTED)]
        notes = [f"{name}: {error}" for name, error in self.errors.items() if name not in PILLARS]
        if self.name == "no clear leader" and self.beaten:
            notes.append(
                f"The pillars test its lead over the {text.count(len(self.beaten), 'model')} that it beat."
            )
        return (
            f'<div class="verdict" style="border-left:6px solid {colour};padding:2px 16px">'
            f"<p>{escape(claim_sentence(self.claim))}</p>"
            f'<p style="font-size:1.7em;font-weight:700;margin:0">{text.capital(self.title)}</p>'
            f"<p>{prose(self.sentence)}</p>"
            + "".join(
                f'<p class="caveat"><strong>Note.</strong> {prose(each)}</p>'
                for each in [*self.caveats, *notes]
            )
            + f'</div><table class="pillars">{"".join(map(self._row, PILLARS))}</table>'
        )
