"""A `data:` file as a typed frame."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from evalbook.errors import InputError
from evalbook.readers import read_table
from evalbook.readers.cells import Cells, refuse
from evalbook.readers.options import ReadOptions

MAX_BYTES = 1 << 30  # the examples are held in memory, and sent to each worker
_MOSTLY = 0.9  # a column with more numbers than this is not text, but numbers with a slip


def read_examples(
    path: Path, options: ReadOptions, named: Collection[str], verbatim: Collection[str], label: str | None
) -> pd.DataFrame:
    """Columns of numbers become numbers, except those to keep `verbatim`; an empty cell is missing.

    The `named` columns are found whatever their case. The column `label` is numbers only if they are all whole.
    """
    if not path.is_file():
        raise InputError("there is no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"a table of examples may hold at most {MAX_BYTES >> 30} GB. Load a sample with `import`."
        )
    try:
        table = read_table(path, typed=True, options=options)
    except InputError as error:
        raise InputError(error.question.removeprefix(f"{path}: "), error.answers) from None
    for name in set(named) - set(table):
        alike = [
            column for column in table if column.casefold() == name.strip().casefold() and column not in named
        ]
        table = table.rename(columns={alike[0]: name}) if len(alike) == 1 else table
    table.index += 1
    words = [name for name in table if table[name].dtype == "str"]
    cells = Cells.of(table[[name for name in words if name not in verbatim]], options)
    for name in words:
        table[name] = column = table[name].where(table[name].str.strip() != "")
        if name == label:
            column = column.str.strip().str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True)
            whole = not column.hasnans and column.str.fullmatch(r"0|-?[1-9]\d{0,17}").all()
            table[name] = column.astype(int) if whole else column
        elif name not in verbatim and column.head(1000).str.contains(r"^\W*\d").any():
            numbers = cells.numbers(column.fillna(""))
            if not numbers.bad.any():
                table[name] = numbers.value
            elif pd.notna(numbers.value).sum() > _MOSTLY * column.count():
                raise refuse(column, numbers.bad, "is not a number, unlike the rest of its column.")
    return table.reset_index(drop=True)
