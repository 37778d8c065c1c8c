"""Typed tables: a DataFrame, or a Parquet file."""

import pandas as pd

from evalbook.errors import InputError
from evalbook.tabular.file import File
from evalbook.tabular.rows import as_text, described, headings

MAX_CELLS = 1_000_000_000


def from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """The grid of a DataFrame. It shares the frame's data, and never changes it."""
    index = frame.index
    # An unnamed index of integers only counts rows, unless it is one level of several.
    levels = [
        index.get_level_values(i)
        for i, name in enumerate(index.names)
        if name is not None or index.nlevels > 1 or index.inferred_type not in ("integer", "empty")
    ]
    labels = [*(level.name for level in levels), *frame.columns]
    named = headings([[*map(as_text, label if isinstance(label, tuple) else [label])] for label in labels])
    names, rows = list(named), pd.RangeIndex(1, len(frame) + 1)
    grid = frame.set_axis(rows).set_axis(names[len(levels) :], axis=1)
    if levels:
        front = [
            pd.Series(level, rows, name=name, copy=False) for name, level in zip(names, levels, strict=False)
        ]
        grid = pd.concat([*front, grid], axis=1)
    return described(grid, named)


def parquet(file: File, flat: bool) -> pd.DataFrame:
    import pyarrow.parquet

    about = pyarrow.parquet.read_metadata(file.path)
    if about.num_rows * about.num_columns > MAX_CELLS:
        raise InputError(f"the table has more than {MAX_CELLS:,} cells.")
    labels = [each.name for each in about.schema.to_arrow_schema() if "string" in str(each.type)[:12]]
    table = pyarrow.parquet.ParquetFile(file.path, read_dictionary=labels if flat else None).read()
    frame = (table.flatten() if flat else table).to_pandas(integer_object_nulls=True)
    grid = from_frame(frame if flat or frame.index.names != [None] else frame.reset_index(drop=True))
    outer = {each.name for each in table.schema if pyarrow.types.is_struct(each.type)}
    if inner := {
        name: tuple(name.split(".", 1)) for name in grid if "." in name and name.split(".")[0] in outer
    }:
        grid.attrs["parts"] = inner
    return grid
