"""Tables in Markdown, HTML, LaTeX and printed output."""

import pandas as pd
import pytest
from sklearn.metrics import classification_report

from evalbook.errors import InputError

BOARD = [["Model", "A", "B"], ["big net", "85.3", "70.5"], ["base_v2", "79.1", "60.5"]]
FRAME = pd.DataFrame(BOARD[1:], columns=BOARD[0])
PIPES = "| Model | A | B |\n|---|---|---|\n| big net | 85.3 | 70.5 |\n| base_v2 | 79.1 | 60.5 |\n"
RULE = "+---------+------+------+\n"


def tabular(body):
    return f"\\begin{{tabular}}{{@{{}}l>{{$}}c<{{$}}c}}\n\\toprule\n{body}\n\\bottomrule\\end{{tabular}}"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.md", PIPES),
        ("t.csv", PIPES),
        ("t.md", PIPES.replace("\n", "\r\n").encode("utf-16")),
        ("t.md", "Model | A | B\n-|-|-\nbig net | 85.3 | 70.5 | cut\n|base_v2 | 79.1 | 60.5"),
        ("t.md", PIPES.replace("|---|---|---|", "|---|---|")),
        ("t.md", f'<div align="center">\n{PIPES}</div>'),
        ("t.md", f"```\n{PIPES}```"),
        ("t.md", f"```\n{FRAME.to_string(index=False)}\n```"),
        ("t.md", "| | | |\n|-|-|-|\n" + PIPES.replace("|---|---|---|\n", "")),
        ("t.md", FRAME.to_html(index=False)),
        ("t.html", FRAME.to_html(index=False)),
        ("t.html", f"<table><tr><td>{FRAME.to_html(index=False)}<td>menu<tr><td>a<td>b</table>"),
        ("t.txt", FRAME.to_string(index=False)),
        ("t.tex", FRAME.to_latex(index=False)),
        ("t.txt", r"Model & A & B \\ big net & 85.3 & 70.5 \\ base\_v2 & 79.1 & 60.5 \\".join(["\\toprule\n", ""])),
        ("t.rst", RULE + PIPES.replace("|---|---|---|\n", RULE.replace("-", "=")) + RULE),
        ("t.log", "[12:00] INFO | done\nmore\n" + PIPES),
        ("t.log", "┏━━━┳━━┳━━┓\n" + PIPES.replace("|---|---|---|", "┡━━╇━━╇━━┩").replace("|", "│") + "└──┴──┴──┘"),
        ("t.rst", "Scores\n======\n\n=======  ====  ====\nModel    A     B\n=======  ====  ====\n"
         "big net  85.3  70.5\nbase_v2  79.1  60.5\n=======  ====  ====\n\nSome words."),
        ("t.tex", tabular(r"Model && A & B \\ \midrule big net && 85.3\pz & \pz70.5 \\ base\_v2 && 79.1 & 60.5 \\")),
    ],
    ids=range(20),
)  # fmt: skip
def test_each_spelling_gives_the_same_cells(cells, name, content):
    assert cells(content, name) == BOARD


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("<sub><sup>**name**</sup></sub>", "name"),
        ("[net](http://x.invalid) ![badge](b.svg)[^1]", "net"),
        ("85.3<sup>1</sup>", "85.3"),
        ("85.3<sup>a,b</sup>", "85.3"),
        ("<sup>†</sup>net<sup>†</sup>", "net"),
        ("85.3<sup>±0.2</sup>", "85.3 ±0.2"),
        ("<sub>85.3<sup>2</sup></sub>", "85.3"),
        ("85.3<sub>+1.2</sub>", "85.3 (+1.2)"),
        (r"$85.3_{\pm 0.2}$", "85.3 ± 0.2"),
        ("3×10<sup>-4</sup>", "3×10^-4"),
        ("R<sup>2</sup>", "R2"),
        ("mAP<sup>val</sup>", "mAP val"),
        ("a<br>b", "a b"),
        (":white_check_mark: :x:", "✓ ✗"),
        ("qwen:7b:q4", "qwen:7b:q4"),
        ("~~84.0~~ 85.3", "85.3"),
        ("$5 to $7", "$5 to $7"),
        (r"a \| b &amp; c", "a | b & c"),
    ],
)
def test_a_markdown_cell_is_plain_text(cells, written, text):
    assert cells(f"| x | y |\n|-|-|\n| {written} | 1 |", "t.md")[1][0] == text


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (r"\textbf{net}$^\dagger$~\citep[p.~3]{x}\footnote{1 and 2}", "net"),
        (r"\mh-Large", "mh-Large"),
        (r"\ours{} (big)", "Net-X (big)"),
        (r"\ours + RL", "Net-X + RL"),
        (r"\res{85.3}{0.2}", "85.3 ± 0.2"),
        (r"\tint{85.3}", "85.3"),
        (r"\tint[blue]{85.3}", "85.3"),
        (r"\heat{85.3}", "85.3"),
        (r"\undefined{red}{85.3}", "85.3"),
        (r"85.3\std{0.2}", "85.3 (0.2)"),
        (r"85.3{\scriptsize$\pm$0.2}", "85.3 ±0.2"),
        (r"85.3$_{2}$", "85.3 (2)"),
        (r"\cellcolor[HTML]{FF0000}\phantom{0}5.3\%", "5.3%"),
        (r"\makecell[l]{a\\b}", "a b"),
        (r"\begin{tabular}[c]{@{}c@{}}a\\b\end{tabular}", "a b"),
        (r"\cmark \ding{55}", "✓ ✗"),
        (r"M\"uller $\alpha$", "Müller α"),
        (r"BERT$_{\text{large}}$", "BERT large"),
        (r"1{,}200", "1,200"),
        (r"\loop", "loop"),
    ],
)
def test_a_latex_cell_is_plain_text(cells, written, text):
    preamble = (
        r"\newcommand{\ours}{\textsc{\base-X}\xspace} \def\base{Net} \newcommand{\res}[2]{$#1_{\pm #2}$}"
        r"\newcommand{\tint}[2][red]{\textcolor{#1}{#2}} \newcommand{\heat}[1]{\ifdim #1pt>5pt 9\fi #1} \def\loop{\loop}"
    )
    assert cells(preamble + tabular(rf"x & y \\ \midrule {written} & 1 \\"), "t.tex")[1][0] == text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.md", "| Model | S | | N | |\n|-|-|-|-|-|\n| | EM | F1 | EM | F1 |\n| a | 1 | **2** | 3 | 4 |"),
        ("t.html", "<table><tr><td rowspan=2>Model<td colspan=2>S<td colspan=2>N<tr><td>EM<td>F1<td>EM<td>F1"
         "<tr><td>a<td>1<td><b>2</b><td>3<td>4</table>"),
        ("t.tex", tabular(r"& \multicolumn{2}{c}{S} & \multicolumn{2}{c}{N} \\ \cmidrule(lr){2-3}"
                          r"Model & EM & F1 & EM & F1 \\ \midrule a & 1 & \bf 2 & 3 & 4 \\")),
    ],
)  # fmt: skip
def test_headings_keep_their_parts(grid, name, content):
    found = grid(content, name)
    assert found.to_dict("index") == {3: {"Model": "a", "S EM": "1", "S F1": "2", "N EM": "3", "N F1": "4"}}
    assert found.attrs["parts"]["N F1"] == ("N", "F1")
    assert found.attrs["bold"] == {(3, "S F1")} and found.attrs["document"]


def test_numbers_under_a_span_are_headings_and_a_number_that_spans_stands_once(cells):
    body = r"& \multicolumn{2}{c}{R@} \\ Model & 1 & 5 \\ \midrule a & \multicolumn{2}{c}{2.5} \\ b & 1.5 & 3.5 \\ c & 4.5"
    assert cells(tabular(body), "t.tex") == [
        ["Model", "R@ 1", "R@ 5"],
        ["a", "2.5", ""],
        ["b", "1.5", "3.5"],
        ["c", "4.5", ""],
    ]


def test_a_row_with_its_own_label_is_no_heading_and_groups_run_down(cells):
    rows = ["Kind|Test|a|b", "-|-|-|-", "|Design|-|MoE", "Text|X|1.5|2.5", "|Y|3.5|4.5", "||2.5|3.5"]
    found = cells("\n".join(f"|{row}|" for row in rows), "t.md")
    assert [row[:2] for row in found] == [
        ["Kind", "Test"],
        ["", "Design"],
        ["Text", "X"],
        ["Text", "Y"],
        ["", ""],
    ]


def test_a_group_label_between_rules_may_stand_at_any_height(cells):
    body = r"& M & x \\ \midrule & a & 1 \\ Open & b & 2 \\ \midrule"
    body += r"& c & 3 \\ \multirow{-2}{*}{Shut} & d & 4 \\ \midrule & e & 5"
    assert [row[0] for row in cells(tabular(body), "t.tex")[1:]] == ["Open", "Open", "Shut", "Shut", ""]


def test_subheadings_are_not_rows_but_a_row_of_dashes_is(grid):
    found = grid("|M|x|y|\n|-|-|-|\n|**Open**|\n|a|1|\n|b|-|-|\n|*Shut*||\n|c|3|4|", "t.md")
    assert found.to_numpy().tolist() == [["a", "1", ""], ["b", "-", "-"], ["c", "3", "4"]]
    assert found.attrs["sections"] == {3: "Open", 4: "Open", 6: "Shut"}


def test_tables_come_in_order_with_their_titles(grids):
    content = f"# Net\n## Speech\nWER, lower is better:\n{PIPES}\n## Text\n"
    content += f"<table><caption>F1</caption><tr><th>x<tr><td>1</table>\n\n{PIPES}"
    found = grids(content, "t.md")
    assert [(each.attrs["title"], each.attrs["heading"]) for each in found.values()] == [
        ("Net. Speech. WER, lower is better:", "Speech"),
        ("F1", "Text"),
        ("Net. Text", "Text"),
    ]
    assert list(grids(content, "t.md", table="2")) == ["table 2"]


def test_a_broken_latex_table_leaves_the_others_whole(grids, notes):
    sound = (
        r"\section{Tests}\begin{table}"
        + tabular(r"M & x \\ a & 1 \\")
        + r"\caption{Error ($\downarrow$)}\end{table}"
    )
    found = grids(tabular(r"M & x \\ a} & 1") + sound, "t.tex")
    assert list(found) == ["table 2"] and "Table 1" in notes[0].text
    assert (found["table 2"].attrs["title"], found["table 2"].attrs["heading"]) == ("Error (↓)", "Tests")


def test_a_classification_report_is_read(cells):
    found = cells(classification_report([0, 1, 1, 1], [0, 1, 1, 0]), "report.txt")
    assert found[0] == ["", "precision", "recall", "f1-score", "support"]
    assert found[3:5] == [["accuracy", "", "", "0.75", "4"], ["macro avg", "0.75", "0.83", "0.73", "4"]]


def test_a_table_within_a_cell_of_a_csv_is_text(cells):
    assert cells(f'id,answer\n1,"{PIPES}"\n', "t.csv") == [["id", "answer"], ["1", PIPES]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.tex", r"\begin{tabular}{lc} Model & x \\ a & 1", "never ended"),
        ("t.tex", tabular(r"Model & x \\ a & {1 \\ b & 2"), "never closed"),
        ("t.tex", tabular(r"Model & x \\ a & " + "{" * 5000 + "}" * 5000), "nested more than"),
        ("t.tex", tabular(r"Model & x \\ " + r"\a" * 3000 + " & 1"), "more than 2,000 characters"),
        ("t.tex", r"\def\a{\a\a\a\a\a\a\a\a\a}" + tabular(r"M & x \\ \a & 1"), "macros expanded"),
        ("t.html", "<table>" + "<tr><td colspan=1000>a" * 3000, "more than 2,000,000 cells"),
        ("t.html", "<div>" * 3000 + FRAME.to_html(), "cannot be read to its end"),
        ("t.md", "x" * (9 << 20), "larger than"),
        ("t.md", "Only prose.", "no table"),
    ],
    ids=range(9),
)
def test_a_broken_document_is_refused(grids, name, content, message):
    with pytest.raises(InputError, match=message):
        grids(content, name)
