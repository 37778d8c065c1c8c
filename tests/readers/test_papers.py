"""Tables from papers."""

import pytest

import evalbook as eb
from harness_files import board, said

TWO = {"Ours": {"MMLU": 85.3, "ARC": 70.0}, "Base_v2": {"MMLU": 79.1}}


def tabular(body, layout="lcc"):
    return f"\\begin{{table}}\\begin{{tabular}}{{{layout}}}\n\\toprule\n{body}\n\\bottomrule\\end{{tabular}}\\end{{table}}"


@pytest.mark.parametrize(
    "content",
    [
        "# Results\n\n| Model | MMLU | ARC |\n|:--|--:|:-:|\n| **Ours** | **85.3** | _70_ |\n"
        "| Base_v2 | 79.1 | - |\n\nText.",
        "Model | MMLU | ARC\n--- | --- | ---\n[Ours](http://x.invalid) | 85.3<sup>1</sup> | <u>70</u>\n"
        "`Base_v2` | $79.1_{\\pm 0.2}$ | –",
        "| | Benchmark | # Shots | Ours | Base\\_v2 |\n|-|-|-|-|-|\n| | Params | - | 7B | 13B |\n"
        "| English | MMLU | 5 | 85.3 | 79.1 |\n| | ARC | 25 | 70 | -- |",
        tabular(
            r"Model & MMLU & ARC \\ \midrule \textbf{Ours}$^\dagger$ & \textbf{85.3} & \underline{70.0} \\ % & 1 & 2 \\"
            "\n"
            r"Base\_v2~\citep[p.~3]{x20} & 79.1\% & -- \\[2pt]"
        ),
        r"\newcommand{\ours}{\textsc{Ours}\xspace}"
        + tabular(
            r"Method & MMLU & ARC \\ "
            r"\hline \rowcolor{gray!20} \ours{} & \cellcolor[HTML]{FF0000}85.3$_{\pm0.2}$ & {\bf 70} \\ "
            r"\multicolumn{3}{l}{\emph{Baselines}} \\ Base\_v2 & \textcolor{red}{79.1}\std{0.3} & \\",
            "@{}l*{2}{c}@{}",
        ),
        tabular(
            r"& & \multicolumn{2}{c}{Knowledge} \\ \cmidrule(lr){3-4} & Model & MMLU & ARC \\ \midrule"
            "\n"
            r"\multirow{2}{*}{\rotatebox{90}{LLM}}"
            "\n"
            r"& Ours & 85.3 & 70 \\ & Base\_v2 & 79.1 & --- \\"
        ),
        tabular(
            r"Task & \makecell{Ours} & \begin{tabular}[c]{@{}c@{}}Base\_v2\end{tabular} \\ MMLU & 85.3 & 79.1 \\ "
            r"ARC & 70 & n/a \\ Avg. & 77.7 & 79.1"
        ),
    ],
)
def test_each_spelling_gives_the_same_board(reading, content):
    assert board(reading(content, "table.txt").scores) == TWO


def test_headings_over_several_rows_are_joined(reading):
    head = (
        r"\multirow{2}{*}{Model} & \multicolumn{2}{c}{SQuAD} & \multicolumn{2}{c}{NQ} \\ & EM & F1 & EM & F1 \\"
    )
    found = board(reading(tabular(head + r"a & 11 & 12 & 13 & 14 \\"), "t.tex").scores)
    assert found == {"a": {"SQuAD EM": 11, "SQuAD F1": 12, "NQ EM": 13, "NQ F1": 14}}


def test_a_name_over_several_rows_is_repeated(reading):
    body = r"Model & Size & MMLU & ARC \\ \multirow{2}{*}{Net} & 7B & 11 & 12 \\ & 13B & 13 & 14 \\"
    scores = reading(tabular(body), "t.tex").scores
    assert set(scores["model"]) == {"Net"} and set(scores["params"]) == {7e9, 13e9}


def test_equal_figures_tie_and_arrows_give_direction(reading):
    table = "| Model | Score |\n|-|-|\n| a | 85.3 |\n| b | **85.3** |\n| c | 80 |"
    assert eb.leaderboard(reading(table, "t.md").scores).table["rank"].tolist() == [1, 1, 3]
    table = tabular(r"Model & Gap $\downarrow$ \\ a & 3.5 \\ b & 2.5")
    assert eb.leaderboard(reading(table, "t.tex").scores).table.index[0] == "b"


def test_of_several_tables_the_largest_is_read_unless_the_study_says(reading):
    content = "| Model | x |\n|-|-|\n| a | 1 |\n\n| Model | y | z |\n|-|-|-|\n| a | 2 | 3 |\n"
    assert board(reading(content, "t.md").scores) == {"a": {"y": 2, "z": 3}}
    assert "read.table" in said(reading(content, "t.md"), "warning")
    assert board(reading(content, "t.md", table="1").scores) == {"a": {"x": 1}}
    assert board(reading(content, "t.md", table="all").scores) == {"a": {"x": 1, "y": 2, "z": 3}}
