"""Votes, and model judges beside people."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from evalbook import ranking, text
from evalbook.analyses.base import section
from evalbook.analyses.of_ranking.base import sentences
from evalbook.analyses.of_ranking.grading import AT_RANDOM, Grading
from evalbook.checks import Condition
from evalbook.errors import InputError
from evalbook.figures import Plot, intervals, rows_height
from evalbook.inference.kendall import kendall
from evalbook.ranking.boards import ranks
from evalbook.sections import Section, Table, missing

if TYPE_CHECKING:
    from evalbook.ranking.votes import Ratings

MAX_JUDGES = 6


class Judging(Grading):
    @cached_property
    def _votes(self) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]] | None:
        """The votes that count, and those of the model judges that cast the most."""
        if self.study.reading is None or self.study.reading.votes is None:
            return None
        from evalbook.ranking.votes import by_judge

        main, judges = by_judge(self.study.reading.votes, self.study.spec.ranking.people)
        if (
            not judges
            and "judge" in main
            and 1 < main["judge"].nunique() <= MAX_JUDGES
            and not self._by_people(main)
        ):
            judges = {str(name): votes for name, votes in main.groupby("judge")}
        return main, dict(sorted(judges.items(), key=lambda each: (-len(each[1]), each[0]))[:MAX_JUDGES])

    def _by_people(self, votes: pd.DataFrame) -> bool:
        from evalbook.ranking.votes import are_people

        return bool(are_people(votes, self.study.spec.ranking.people).any())

    @cached_property
    def _judges_ratings(self) -> dict[str, "Ratings"]:
        found = {}
        for name, votes in self._votes[1].items() if self._votes else ():
            try:
                found[name] = ranking.ratings(votes, seed=self.study.spec.seed)
            except InputError:  # its votes fall into groups of models that never met; the section says so
                continue
        return found

    def _judge_conditions(self) -> list[Condition]:
        claim, found = self.study.claim, []
        if claim and self.study.standing.ratings:
            for name, rated in self._judges_ratings.items():
                found.append(
                    Condition(f"judge {name}", f"by the votes of {name}", rated.gaps(claim.model, claim.over))
                )
        return [*found, *self._corrected_conditions()]

    @section
    def votes(self, limit: int = 20) -> Section:
        """What the ratings rest on."""
        if self._votes is None:
            return missing("Supply pairwise votes (`model_a`, `model_b`, `winner`) to rate the models.")
        votes, rated = self._votes[0], self.study.standing.ratings
        found, notes, figure, tables = rated or ranking.ratings(votes, seed=self.study.spec.seed), [], None, []
        if found.clusters:
            notes.append(
                "Votes on one prompt are resampled together, so the intervals are as wide as the number of prompts warrants."
            )
        else:
            notes.append(
                "Each vote counts as independent. If they come from several prompts with many votes each, name the "
                "prompt in an `item` column."
            )
        if found.padded:
            notes.append(
                "Some models never lost, or never won, against the rest, so each model has one imaginary "
                "tie to keep the ratings finite."
            )
        if "judge" in votes and votes["judge"].notna().any():
            names = text.listing(sorted(votes["judge"].dropna().astype("str").unique()))
            if self._by_people(votes) and self._votes[1]:
                notes.append(f"Only people's votes count here ({names}); `ranking.people` says who they are.")
            elif self._votes[1]:
                notes.append(
                    f"The votes of {names} are pooled; if some are people, name them in `ranking.people`."
                )
        if rated is None:
            notes.append(
                "Beside other tasks, the votes count as one: each model's share of wins, by these ratings, if it "
                "met every other equally often."
            )
            shown = found.table.loc[self.top(found.table.index, limit)].rename(columns={"rating": "value"})
            draw = partial(
                intervals,
                table=shown,
                xlabel="rating, 95% interval",
                colours=self.study.colours,
                stress=self.stress,
            )
            figure, tables = (
                Plot(draw, rows_height(len(shown))),
                [Table(found.table, "Ratings", limit=100, folded=True)],
            )
        return Section(str(found), [" ".join(notes)], figure, tables)

    @section
    def judges(self, limit: int = 14) -> Section:
        """How far each model judge agrees with people, and its estimates corrected by their labels."""
        if self._scored_twice:
            return self._judges_of_scores(*self._scored_twice, limit)
        if self._votes is None or not self._votes[1]:
            return missing(
                "Supply a model judge's and people's votes (a `judge` column), or their scores "
                "(`ranking.judged`), to compare them."
            )
        from evalbook.ranking.judges import agreement_of, matched, win_shares

        (main, judges), checks = self._votes, self.reported("judges")
        people = self._by_people(main)
        main_ratings = (self.study.standing.ratings or ranking.ratings(main, seed=self.study.spec.seed)).table[
            "rating"
        ]
        rows: dict[str, dict[str, object]] = {}
        shares = {}
        for name, votes in judges.items():
            rows[name] = {"votes": len(votes)}
            if name in self._judges_ratings:
                own, theirs = self._judges_ratings[name].table["rating"].align(main_ratings, join="inner")
                tau = kendall(ranks(own.to_numpy()), ranks(theirs.to_numpy())) if len(own) > 1 else np.nan
                rows[name] |= {"first": self._judges_ratings[name].table.index[0], "τ of ratings": tau}
            if people and "item" in main and (pairs := matched(votes, main))["people"].count() >= 2:
                rows[name] |= dict(zip(("same vote", "kappa"), agreement_of(pairs), strict=True)) | {
                    "pairs with people": pairs["people"].count()
                }
                shares[name] = win_shares(pairs)
        table = pd.DataFrame(rows.values(), pd.Index(rows, name="judge"))
        notes = [self.outcome(checks, "judges' ratings")] if checks else []
        if unrated := [name for name in judges if name not in self._judges_ratings]:
            notes.append(
                f"The votes of {text.listing(unrated)} do not link all of their models, so they give no ratings."
            )
        tables = [Table(table, percent=["same vote"], places={"kappa": 2, "τ of ratings": 2})]
        tables += [sentences(checks, "The claim by each judge")] if len(checks) > 1 else []
        if not shares:
            notes.append(
                "To correct a judge, supply people's votes on the same prompts (`item`), and name them in `ranking.people`."
            )
            return Section(
                f"The votes of {text.listing(judges)} can be compared only by their ratings.",
                [" ".join(notes)],
                None,
                tables,
                checks,
            )
        best = table["kappa"].fillna(-2).round(9)[list(shares)].idxmax()
        title = (
            f"{best} casts the same vote as a person {text.percent(table.loc[best, 'same vote'])} of the "
            f"time (kappa {text.number(table.loc[best, 'kappa'], 2)})"
        )
        title += f", the best of {len(shares)} judges." if len(shares) > 1 else "."
        tables += [
            Table(each, f"Win shares by {name}, corrected", percent=list(each)[:5], folded=True)
            for name, each in shares.items()
        ]
        figure = (
            self._corrected_figure(100 * shares[best], "win share (%)", limit) if len(shares[best]) else None
        )
        return Section(title, [" ".join([*notes, AT_RANDOM])], figure, tables, checks)
