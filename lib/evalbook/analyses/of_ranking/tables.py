"""What the ranking's frames share: the tasks that are compared, and the models that a figure has room for."""

import pandas as pd

from evalbook import text
from evalbook.inference import Panel
from evalbook.inference.ranks import ordered
from evalbook.ranking.boards import comparable_board, complete_part
from evalbook.study import Study, once

NO_NOISE = "Supply scores per item, `n`, `stderr` or more tasks"


def compared_panel(study: Study) -> Panel:
    """The claim's tasks or, if the claim is about one task, all."""
    return study.headline if len(study.headline.tasks) > 1 else study.panel


@once
def compared_board(study: Study) -> pd.DataFrame:
    """`compared_panel` as a board, with the best model first."""
    panel = compared_panel(study)
    board = comparable_board(panel)
    order = (
        study.board.table.index if panel is study.headline else ordered(panel).sort_values(kind="stable").index
    )
    return board.loc[order.intersection(board.index, sort=False)]


def board_notes(study: Study, complete: bool = False) -> str:
    """Which tasks a comparison of tasks describes and, for one that needs a `complete` table, which part."""
    panel, board, notes = compared_panel(study), compared_board(study), []
    if len(panel.tasks) > len(study.headline.tasks):
        notes.append(
            f"This describes all {len(panel.tasks):,} tasks; the claim is about {study.headline.names[0]} alone."
        )
    if complete and (part := complete_part(board)).shape != board.shape:
        notes.append(
            f"Where a table without gaps is needed, {len(part):,} of {text.count(len(board), 'model')} and "
            f"{part.shape[1]:,} of {text.count(board.shape[1], 'task')} are used."
        )
    return " ".join(notes)


def best(study: Study, frame: pd.DataFrame, limit: int = 12) -> pd.DataFrame:
    """The rows of the frame's first `limit` models. The claimed model, and any that ranks first, get a place."""
    wanted = [study.claim.model] if study.claim else []
    if "rank" in frame:
        wanted += list(frame.loc[frame["rank"] == 1, "model"])
    models = pd.Series(frame["model"].unique())
    chosen = pd.concat([models[models.isin(wanted[:1])], models[models.isin(wanted)], models]).unique()[:limit]
    return frame[frame["model"].isin(chosen)].reset_index(drop=True)


def showing(study: Study, shown: pd.DataFrame, frame: pd.DataFrame, noun: str = "model") -> str:
    """'The figure shows 20 of the 87 models.', by the column `noun` or else by rows; nothing where it shows all."""
    part, whole = (each[noun].nunique() if noun in each else len(each) for each in (shown, frame))
    return f"The figure shows {part:,} of the {whole:,} {noun}s." if part < whole else ""


def first_of(ranks: pd.Series) -> str:
    """Who is first, or tied for it."""
    first = ranks.index[ranks == ranks.min()]
    return text.listing(first, 3) + (" (tied)" if len(first) > 1 else "")


def rank_frame(ranks: pd.DataFrame, way: str) -> pd.DataFrame:
    """Models by ways of ranking them, as rows of `model`, `way`, `rank`, and who is `first` that way."""
    ranks = ranks.sort_values(list(ranks), kind="stable").rename_axis(index="model", columns=way)
    frame = ranks.stack().rename("rank").reset_index()
    return frame.assign(first=frame[way].map({name: first_of(column) for name, column in ranks.items()}))
