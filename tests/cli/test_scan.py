"""`evalbook scan`."""

import csv

import pandas as pd
import pytest
from typer.testing import CliRunner

from evalbook.cli import application
from evalbook.errors import InputError
from prose import benchmark, json_lines


@pytest.fixture
def scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    items = benchmark(3).rename(columns={"text": "stem"})
    items.to_csv("items.csv", index=False)
    (tmp_path / "web.jsonl").write_bytes(json_lines(["=1+1 " + items["stem"][1]], "body") + b"oops\n")
    words = ["scan", "items.csv", "*.jsonl", "--jobs", "1", "--column", "text=stem"]
    return lambda *more: CliRunner().invoke(application(), [*words, *more], catch_exceptions=False)


def test_it_writes_the_tables_and_reports_bad_lines(scan):
    said = scan("--field", "body", "--out", "out").output
    assert "found 1 copied" in said and "web.jsonl, line 2" in said
    (match,) = pd.read_csv("out/matches.csv").itertuples()
    assert (match.item, match.file, match.line, match.kind) == ("q1", "web.jsonl", 1, "copy")
    assert match.excerpt.startswith("'=1+1")
    assert pd.read_csv("out/items.csv")["status"].tolist() == ["not found", "copy", "not found"]


def test_it_refuses_a_missing_field_and_to_overwrite_its_input(scan):
    with pytest.raises(InputError, match="It has 'body'"):
        scan()
    with pytest.raises(InputError, match="would be overwritten"):
        scan("--field", "body", "--out", ".")


def test_it_cleans_and_says_when_the_list_of_matches_is_cut(scan, tmp_path):
    items = (tmp_path / "items.csv").read_text().splitlines(keepends=True)
    (tmp_path / "web.jsonl").write_bytes(json_lines([benchmark(3)["text"][1]] * 300 + ["other words"]))
    said = scan("--clean", "clean", "--out", "out").output
    assert "best 100 matches" in said and "300 documents" in said and "less 300 records" in said
    assert (tmp_path / "clean/web.jsonl").read_bytes() == json_lines(["other words"])
    assert (tmp_path / "out/unflagged.csv").read_text() == "".join(items[:2] + items[3:])
    with (tmp_path / "out/removed.csv").open() as stream:
        assert [(row["file"], row["item"]) for row in csv.DictReader(stream)] == [("web.jsonl", "q1")] * 300
    with pytest.raises(InputError, match="outside the cleaned corpus"):
        scan("--clean", "new", "--out", "new/tables")
