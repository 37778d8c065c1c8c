"""The sheets of an xlsx workbook, with each formula's saved value."""

import io
import re
import warnings
import zipfile
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.utils import range_boundaries

from evalbook.errors import InputError
from evalbook.tabular.file import LEFT_OUT, MAX_UNPACKED, File, NotScores, too_large
from evalbook.tabular.rows import NUMERIC, as_text, find_header, from_rows

MAX_CELLS = 20_000_000
STYLED = 1 << 20  # bytes of a sheet up to which its fonts are looked at
# openpyxl's streaming mode shows neither merged cells nor, beside the values, which cells are formulas.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<c ([^<>]*)>\s*<f\b[^<>]*(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*))?")


def _check_formulas(name: str, xml: bytes, never_calculated: bool) -> None:
    """Programs write formulas with no value, or with 0 for all and a request to calculate on opening."""
    formulas = _FORMULA.findall(xml) if b"</f>" in xml else []
    unsaved = [cell for cell, value in formulas if not value and b't="str"' not in cell]
    if never_calculated and all(value == b"0" for _, value in formulas):
        unsaved = [cell for cell, _ in formulas]
    if unsaved:
        place = re.search(r'\br="(\w+)"', unsaved[0].decode())
        raise InputError(
            f"sheet '{name}', cell {place[1] if place else '?'}: the formula has no saved value. "
            "Open the workbook in Excel or LibreOffice, recalculate and save it, or write values instead."
        )


def _merge(rows: list[list[str]], xml: bytes) -> dict[int, str]:
    """Repeat the text of merged cells. Returns, by row number, the texts that have a row to themselves."""
    banners, room = {}, len(rows) * len(rows[0])
    first = min(next(i for i, cell in enumerate(row) if cell) for row in rows if any(row))
    for area in _MERGED.findall(xml):
        left, top, right, bottom = range_boundaries(area.decode())
        right = min(right, len(rows[0]))
        if not 0 < top <= len(rows) or left > right or not (text := rows[top - 1][left - 1]):
            continue
        if (room := room - (right - left + 1) * len(rows[top - 1 : bottom])) < 0:
            raise InputError("the workbook is damaged (merged cells overlap).")
        if NUMERIC.fullmatch(text):
            right = left
        elif right > left and left - 1 <= first and sum(map(bool, rows[top - 1])) == 1:
            banners[top] = text
            continue
        for row in rows[top - 1 : bottom]:
            row[left - 1 : right] = [text] * (right - left + 1)
    return banners


def _grid(sheet: Any, rows: list[list[str]], xml: bytes) -> pd.DataFrame:
    width = max(map(len, rows))
    if width * len(rows) > MAX_CELLS:
        raise _too_many()
    rows = [row + [""] * (width - len(row)) for row in rows]
    banners = _merge(rows, xml)
    named, end, _ = find_header(rows)
    banners = {number: text for number, text in banners.items() if number > end}
    grid = from_rows([[""] * width if number in banners else row for number, row in enumerate(rows, 1)])
    about: dict[str, Any] = {"heading": sheet.title}
    if banners:
        about["sections"] = (
            pd.Series(banners).sort_index().reindex(grid.index, method="ffill").dropna().to_dict()
        )
    if len(xml) <= STYLED:
        about["bold"] = {
            (number, name)
            for number, row in enumerate(sheet.iter_rows(), 1)
            for name, cell in zip(named, row, strict=False)
            if cell.value is not None and cell.font.b and name in grid and number in grid.index
        }
    grid.attrs |= {key: value for key, value in about.items() if value}
    return grid


def _too_many() -> InputError:
    return InputError(f"the workbook has more than {MAX_CELLS:,} cells. Save it as CSV.")


def _sheets(file: File, archive: zipfile.ZipFile) -> dict[str, pd.DataFrame]:
    book = openpyxl.load_workbook(io.BytesIO(file.data), read_only=True, data_only=True)
    never_calculated = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    by_name = file.options.table in book.sheetnames
    grids, cells = {}, 0
    for sheet in book.worksheets:
        if by_name and sheet.title != file.options.table:
            continue
        if sheet.sheet_state != "visible" and not by_name:
            file.note(LEFT_OUT, f"Sheet '{sheet.title}' is hidden.")
            continue
        _check_formulas(sheet.title, xml := archive.read(sheet._worksheet_path), never_calculated)
        sheet.reset_dimensions()  # some writers state them wrongly
        rows = []
        for row in sheet.iter_rows(values_only=True):
            rows.append([as_text(value) for value in row])
            if (cells := cells + len(row) + 1) > MAX_CELLS:
                raise _too_many()
        if any(map(any, rows)):
            grids[sheet.title] = _grid(sheet, rows, xml)
    if not grids:
        raise InputError("the workbook is empty.")
    return grids


def read(file: File) -> dict[str, pd.DataFrame]:
    """The visible sheets by name."""
    # The warnings are about styles and extensions that openpyxl does not keep.
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive, warnings.catch_warnings(action="ignore"):
        if "xl/workbook.xml" not in archive.namelist():
            raise NotScores("an archive that is neither an xlsx workbook nor an Inspect log. Unpack it.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise too_large("unpacked, the workbook", MAX_UNPACKED)
        try:
            return _sheets(file, archive)
        except (SyntaxError, KeyError, TypeError) as error:  # as broken XML and missing parts show
            raise InputError(f"the workbook is damaged ({error}).") from None
