"""The workflow's prediction of a folder, shard by shard."""

import shutil

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import wfil
from tests.project import MODEL
from wfil.workflow.prediction import shards_of

AREAS = "results/survey/predictions/areas.csv"


@given(st.integers(1, 40), st.integers(0, 999))
def test_shards_hold_every_file_once_and_a_new_file_changes_few(size, new):
    names = [f"photo {number:03}.jpg" for number in range(1000)]
    before, after = (list(shards_of(own, size)) for own in (names[:new] + names[new + 1 :], names))
    assert [name for shard in after for name in shard] == names
    assert max(map(len, after)) <= 3 * size and 0.5 < len(after) * size / 1000 < 2
    assert sum(shard not in before for shard in after) <= 4


@pytest.fixture
def survey(project):
    for file in project.folder.glob("data/val/images/*"):
        (folder := project.folder / "photos" / file.stem[-1]).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder)
    (project.folder / "photos/cut.png").write_bytes(b"\x89PNG")
    project.configure(predictions={"survey": {"model": MODEL, "images": "photos", "shard_size": 4, "threads": 1}})
    return project


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*.*")}


def test_shards_give_what_one_command_gives_and_a_rerun_does_only_the_missing(survey, tmp_path):
    output, shards = (survey.folder / AREAS).parent, survey.run(AREAS)["predict"]
    assert shards > 2 and "cut.png" in (survey.folder / "results/survey/left_out.txt").read_text()
    assert len(wfil.predict(survey.folder / MODEL, survey.folder / "photos", tmp_path / "whole")) == 1
    assert contents(output) == contents(tmp_path / "whole")
    assert survey.plan(target=AREAS) == {}

    shutil.rmtree(survey.stored("predicted-*")[0])
    shutil.rmtree(output)
    assert survey.run(AREAS) == {"predict": 1, "gather": 1}

    # A replaced photo is predicted again, but never over a mask that someone has corrected.
    first, second, *_ = sorted(survey.folder.glob("photos/*/*"))
    shutil.copy(second, first)
    corrected = sorted(output.glob("masks/*/*"))[-1]
    corrected.write_bytes(b"corrected")
    assert "was edited" in survey.error(AREAS) and corrected.read_bytes() == b"corrected"
    corrected.unlink()
    assert survey.run(AREAS) == {"gather": 1}
    masks = [output / "masks" / photo.parent.name / f"{photo.stem}.png" for photo in (first, second)]
    assert masks[0].read_bytes() == masks[1].read_bytes()


def test_no_shard_measures_a_range_of_its_own(survey):
    shutil.rmtree(survey.folder / "photos")
    (survey.folder / "photos").mkdir()
    tifffile.imwrite(survey.folder / "photos/deep.tif", np.arange(4000, 4900, dtype=np.uint16).reshape(30, 30))
    assert "Give value_range" in survey.error(AREAS)
