"""What a researcher takes into a paper: differences, the supports, and tables in Markdown and LaTeX."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from scipy.stats import ttest_rel

from tests.project import TABLE, TABLES
from wfil.evaluation.comparison import classes_sheet, comparison, scores_sheet
from wfil.evaluation.typeset import latex, markdown

SUPPORTS = "results/tiny/supports.yaml"
NAMES = ["R&D_50%", r"[a] \input{b} #1 $x^2$ ~", "*c* | <b>d</b> `e`"]


def rows_of(method, increment, ious, name="rust"):
    """`ious` [folds, seeds] are the one novel class's."""
    shared = {"method": method, "increment": increment, "step": 1, "steps": 1, "class": name, "role": "novel"}
    shared |= {"protocol": "p", "data": "own", "note": "", "support_images": 1}
    return [shared | {"fold": fold, "seed": seed, "iou": iou} for (fold, seed), iou in np.ndenumerate(ious)]


@given(seed=st.integers(0, 999), folds=st.integers(2, 4), seeds=st.integers(1, 3))
def test_a_difference_is_the_paired_t_interval_against_the_same_increment(seed, folds, seeds):
    three, five, ours = np.random.default_rng(seed).uniform(0, 100, (3, folds, seeds))
    rows = rows_of("ours", 5, ours)[::-1] + rows_of("theirs", 3, three) + rows_of("theirs", 5, five)
    row, own, _ = comparison(rows, None, "theirs")
    expected = [np.mean(ours - five), *ttest_rel(ours.ravel(), five.ravel()).confidence_interval()]
    assert [row[f"novel_difference{end}"] for end in ("", "_low", "_high")] == pytest.approx(expected, abs=0.006)
    assert (row["baseline"], row["base_difference"], own["novel_difference"]) == ("theirs, 5 a step", None, None)


def test_published_figures_stay_in_their_own_convention():
    capl, diam = comparison(
        rows_of("CAPL", "all", [[1]]) + rows_of("DIaM", "all", [[3]]), "coco, 20 novel, 1-shot", None
    )
    assert (capl["published_base"], capl["published_base_without_background"], capl["novel"]) == (44.61, None, 1)
    assert (diam["published_base"], diam["published_base_without_background"]) == (None, 48.28)
    assert (diam["novel_difference"], diam["novel_difference_low"]) == (2, None)


@pytest.fixture
def sheets():
    classes = [*NAMES, *(f"class {number}" for number in range(80))]
    rows = [
        row | {"note": f"note of {method}", "protocol": "vit_s 100%"}
        for place, method in enumerate(NAMES)
        for name in classes
        for row in rows_of(method, "all", [[50, 60 - place]], name)
    ]
    return [scores_sheet(comparison(rows, None, None)), classes_sheet(rows)]


def test_markdown_shows_every_name_as_it_is(sheets):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown(sheets))
    parts = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for children in parts for part in children} == {"text"}
    shown = ["".join(part.content for part in children) for children in parts]
    assert shown == [text for sheet in sheets for row in ([sheet.caption], sheet.header, *sheet.rows) for text in row]
    assert f"{NAMES[0]}: note of {NAMES[0]}" in sheets[0].caption


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_and_fits_its_pages_whatever_the_names(sheets, tmp_path):
    (tmp_path / "table.tex").write_text(latex(sheets), encoding="utf-8")
    paper = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{table}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", paper]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0 and "too large" not in result.stdout, result.stdout
    assert r"R\&D\_50\% & novel & 1 & 55.0 & 54.5 & 54.0 \\" in latex(sheets)


def test_tables_count_the_support_images_that_show_each_class(finished):
    listed = yaml.safe_load((finished.folder / SUPPORTS).read_text())[0][0]
    names = (finished.folder / "data/train/classes.txt").read_text().splitlines()
    images = {image for own in listed.values() for image in own}
    masks = [np.asarray(Image.open(finished.folder / "data" / image.replace("images", "masks"))) for image in images]
    final = [
        row
        for row in finished.table("results/tiny/runs.csv")
        if row["step"] == row["steps"] and row["role"] != "background"
    ]
    counts = {name: sum(label in mask for mask in masks) for label, name in enumerate(names) if label}
    assert all(int(row["support_images"]) == counts[row["class"]] for row in final) and sum(counts.values()) > 3
    assert int(finished.table()[0]["support_images_max"]) == max(counts[name] for name in listed)
    assert all("WFIL, 2 a step" in (finished.folder / TABLE).with_suffix(end).read_text() for end in (".md", ".tex"))


def test_a_file_of_supports_repeats_a_run_and_must_fit_it(finished, project):
    text, settings = (project.folder / SUPPORTS).read_text(), ["methods=[POP]", "supports_file=mine.yaml"]
    assert "Copy it elsewhere" in project.error(TABLE, "--config", f"supports_file={SUPPORTS}")
    (project.folder / "mine.yaml").write_text(text)
    project.run(TABLE, "--config", *settings, "shots=3")
    assert project.table()[0]["total"] == finished.table()[0]["total"]
    assert "listed supports" in project.table()[0]["protocol"] and (project.folder / SUPPORTS).read_text() == text

    assert "mine.yaml has no supports for fold 0, seed 1" in project.error(TABLE, "--config", *settings, "seeds=[1]")
    project.edit("mine.yaml", "blue plain", "red plain")
    assert "Add or remove: blue plain, red plain" in project.error(TABLE, "--config", *settings, "shots=3")


def test_a_baseline_joins_the_table_and_only_the_last_step_need_be_scored(finished, project):
    settings = ["methods=[POP]", "baseline=WFIL", "score_every_step=false"]
    assert project.run(TABLE, "--config", *settings) == TABLES
    wfil, pop = project.table()
    assert [pop["total"], wfil["total"]] == [row["total"] for row in finished.table()]
    columns = [f"{name}_difference" for name in ("base", "novel", "total")]
    differences = [float(pop[column]) for column in columns]
    assert any(differences) and differences == [-float(finished.table()[1][column]) for column in columns]
    assert project.plan(*settings, "rank_threshold=0.5") == {"step": 2, "evaluate": 1} | TABLES


def test_each_training_job_leaves_its_loss_curve(finished):
    [[base], *steps] = (
        json.loads(file.read_text())
        for pattern in ("base-*/*", "*/*/*/*")
        for file in finished.stored(f"{pattern}/losses.json")
    )
    assert len(steps) == 3 and all(steps)
    assert len(base["loss"]) == len(base["iteration"]) > 10 and base["loss"][-1] < base["loss"][0] / 2
