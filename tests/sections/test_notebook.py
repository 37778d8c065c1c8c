"""Sections as a forker writes them."""

import inspect
import json
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest

import evalbook as eb
from cells import kernel, run_notebook
from evalbook.checks import judge
from synthetic import answers, study_file

NAMES = ["<script>", "$x$", "_a", "$\\bad{$", "模型"]
OPENING = """
import matplotlib.pyplot as plt, pandas as pd, seaborn as sns, evalbook as eb
study = eb.load_study(path, out)
pillar = eb.analyses.robustness(study)
"""
# Ours loses 6 of these 20 items and wins none: a failure alone, and chance among 21 conditions.
WEAK = 'study.rows[study.rows["item"].astype(int) < 20]'
STRONG = (
    '[study.condition(f"part {i}", study.rows[study.rows["item"].astype(int) >= 20 + i]) for i in range(20)]'
)


def scores():
    ours, rival = [0] * 6 + [1] * 394, [1] * 20 + [0] * 25 + [1] * 355
    return pd.DataFrame(
        {"model": ["ours"] * 400 + ["rival"] * 400, "item": [*range(400)] * 2, "score": ours + rival}
    )


@pytest.fixture
def page(tmp_path):
    with kernel(path=study_file(tmp_path, scores(), "claim: ours"), out=tmp_path / "out", NAMES=NAMES) as page:
        yield page.run(OPENING)


def section(*lines, title="mine"):
    return f'with pillar.section("{title}") as s:\n' + "".join(f"    {line}\n" for line in lines)


def texts(svg):
    return {node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")}


@pytest.mark.parametrize(
    "drawing",
    [
        'sns.lineplot(frame, x="x", y="y", hue="name")',
        'sns.relplot(frame, x="x", y="y", hue="name", col="name", col_wrap=3)',
        'sns.catplot(frame, x="x", y="y", hue="name", kind="bar")',
        'sns.barplot(frame, x="y", y="name"); plt.tight_layout(); plt.show()',
        "[plt.bar(1, 1, label=name) for name in NAMES]; plt.legend()",
        'sns.heatmap(frame.pivot(index="name", columns="x", values="y"))',
        'eb.plot_intervals(frame.assign(low=0, high=9), "y", "x", hue="name")',
    ],
)
def test_any_figure_is_shown_and_exported_with_names_as_text(page, tmp_path, drawing):
    page.run(
        'frame = pd.DataFrame({"name": [*NAMES, "bell\\a"] * 2, "x": [1] * 6 + [2] * 6, "y": range(12)})',
        "plt.figure(); plt.close('all'); plt.rcParams['axes.facecolor'] = 'pink'; before = dict(plt.rcParams)",
        section(drawing, "s.say('Found.')"),
        "same, left = before == dict(plt.rcParams), plt.get_fignums()",
    )
    (svg,) = page.figures
    assert set(NAMES) <= texts(svg) and "#ffc0cb" not in svg
    assert (tmp_path / "out/figures/robustness-mine.svg").read_text() == svg
    assert (page.names["same"], page.names["left"]) == (True, [])


def test_a_log_axis_is_legible(page):
    page.run(section("plt.loglog([0.01, 1000], [2000, 5000])"))
    assert {"10⁻²", "10³", "3×10³"} <= texts(page.figures[0])


def test_a_released_section_takes_a_matplotlib_figure(page, tmp_path):
    page.run("fig, ax = plt.subplots(); ax.set_title('drawn')", "eb.Section('Found.', figure=fig)")
    assert "drawn" in texts(page.figures[-1]) and len(list(tmp_path.glob("out/figures/own-*.svg"))) == 1


def test_missing_evidence_is_one_line_and_a_mistake_is_an_error(page):
    page.run(section("s.need(study.rows.head(0), 'Supply rows.')", "s.say('Found.')"))
    assert page.absent == ["Supply rows."] and "Found" not in page.text
    with pytest.raises(KeyError):
        page.run(section("study.rows['nothing']"))


@pytest.mark.parametrize(
    "weak",
    [
        section(f"s.test(study.condition('weak', {WEAK}))"),
        f"eb.record(study.check('weak', {WEAK}), 'robustness')",
    ],
)
def test_later_conditions_correct_an_earlier_one_and_the_top_is_filled_last(page, weak):
    page.run("pillar.begin()", weak)
    assert page.names["pillar"].answer.status == "fails"
    assert "last cell" in page.outputs[0]["text/html"] and "could be chance" not in page.text
    page.run(section(f"s.test({STRONG})", title="parts"), "pillar.answer")
    answer = page.names["pillar"].answer
    assert [check.status for check in answer.checks] == ["inconclusive"] + ["holds"] * 20
    assert ">holds<" in page.outputs[0]["text/html"] and ">fails<" not in str(page.outputs)
    page.run(section("s.say('No longer tested.')", title="parts"))
    assert ">fails<" in page.outputs[0]["text/html"]


@pytest.mark.parametrize(
    "showing",
    [
        "table",
        "[table]",
        "table.flat",
        "from IPython.display import HTML; HTML(table.html() + table.csv() + table.latex())",
        "eb.Section('Found.', tables=[table, listing])",
        "listing",
        section("s.table(table)", "s.table(table.frame, quotes=True)", "s.table(listing.frame)"),
    ],
)
@pytest.mark.parametrize("quotes", [True, False])
def test_without_quotes_no_way_of_showing_a_table_quotes(tmp_path, showing, quotes):
    path = study_file(tmp_path, scores(), f"quotes: {quotes}")
    with kernel(path=path, out=tmp_path / "out") as page:
        page.run(
            OPENING,
            "table = eb.Table(pd.DataFrame({'text': ['a secret']}), quotes=True)",
            "listing = eb.Table(pd.DataFrame({'item': ['What is the secret?']}))",
            showing,
        )
    written = "".join(each.read_text() for each in tmp_path.glob("out/tables/*"))
    assert ("secret" in str(page.outputs) + written) == (quotes and showing != "[table]")


def test_assigning_to_the_scores_renews_all_that_follows_from_them(tmp_path):
    study = eb.load_study(study_file(tmp_path, scores(), "claim: ours"))
    assert study.verdict.headline.gap == pytest.approx(19 / 400)
    study.scores = study.scores[study.scores["item"].astype(int) < 20]
    assert study.verdict.headline.gap == pytest.approx(-6 / 20)


def test_the_verdict_needs_no_plotting_library(tmp_path):
    code = (
        "import sys, evalbook as eb; verdict = eb.load_study(sys.argv[1]).verdict; verdict._repr_html_(); "
        "assert not {'matplotlib', 'seaborn', 'IPython'} & set(sys.modules); print(verdict.to_json())"
    )
    path = study_file(tmp_path, scores(), "claim: ours")
    printed = subprocess.check_output([sys.executable, "-c", code, path])
    assert json.loads(printed) == eb.load_study(path).verdict.to_dict()


def test_completion_and_help_lead_to_the_frames(tmp_path):
    summary = eb.analyses.summary(eb.load_study(study_file(tmp_path, scores())))
    assert "gaps" in dir(summary) and "`rival`" in summary.gaps.__doc__
    assert not inspect.signature(summary.gaps).parameters
    row = summary.gaps().iloc[0]
    assert (row["gap"], row["unit"]) == (4.75, "points")
    assert eb.estimate(row, "gap").startswith("4.8 points (95% interval 2.")


@pytest.mark.parametrize("models", [1, 2, 30])
def test_the_summary_notebook(tmp_path, models):
    path = study_file(tmp_path, answers({f"m{i}": i / 5 for i in range(models)}))
    page = run_notebook("summary", path, tmp_path / "out")
    assert (len(page.absent), len(page.figures)) == ((1, 0) if models == 1 else (0, 2))
    if models > 1:
        assert len(pd.read_csv(tmp_path / "out/tables/summary-headline.csv")) == models - 1


def test_a_users_groups_get_the_allowance_for_the_ceiling(tmp_path):
    easy = answers({"ours": 6, "rival": 5.8}, 300, level="easy")
    hard = answers({"ours": 1.5, "rival": -1}, 300, level="hard").assign(item=lambda rows: "h" + rows["item"])
    study = eb.load_study(study_file(tmp_path, pd.concat([easy, hard]), "claim: ours"))
    groups = study.groups("level")
    assert [check.status for check in judge(study.claim, groups)] == ["inconclusive", "holds"]
    assert judge(study.claim, [replace(groups[0], shifts_beyond_room=None)])[0].status == "fails"
    assert study.check("easy", study.rows.query("level == 'easy'")).status == "inconclusive"


def test_clean_and_perturbed_rows_are_no_one_condition(tmp_path):
    rows = [answers({"ours": 1, "rival": 0}, variant=variant) for variant in ("clean", "typos")]
    study = eb.load_study(study_file(tmp_path, pd.concat(rows)))
    assert study.check("typos", study.scores.query("variant == 'typos'")).n == 400
    with pytest.raises(eb.InputError, match="several variants"):
        study.check("all", study.scores)
