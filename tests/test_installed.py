"""wfil as users meet it: installed from a wheel, in a folder of their own."""

import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest

import wfil
from tests.project import CHECKOUT, set_constants, shorten_detail_training
from wfil.data.demo import write_scenes


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    install = [
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        folder,
        CHECKOUT,
    ]
    subprocess.run([sys.executable, "-m", *install], check=True)
    # At full size, the tutorial takes a quarter of all the tests' time.
    shorten_detail_training(folder)
    set_constants(folder / "wfil/api.py", NETWORK_SIZE=168)
    return folder


@pytest.fixture
def shell(wheel, tmp_path):
    def shell(script):
        paths = {
            "PYTHONPATH": str(wheel),
            "PATH": f"{wheel / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        result = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=os.environ | paths, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return shell


def test_the_tutorial_works(shell, tmp_path, default_encoder):
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (CHECKOUT / "docs/tutorial.md").read_text(), re.DOTALL)
    output = shell("\n".join(code if kind == "sh" else f"python <<'END'\n{code}END" for kind, code in blocks))
    assert float(re.findall(r"green ringed +([\d.]+)", output)[-1]) > 20  # The IoU of the class that was added.
    assert len(wfil.load(tmp_path / "third.safetensors").classes) == 5


def test_an_experiment_on_ones_own_data_gives_a_report(shell, tmp_path):
    write_scenes(tmp_path / "my data", 40, 0)
    names = tmp_path / "my data/classes.txt"
    names.write_text(
        names.read_text().replace("red striped", "<script>$(touch pwned) $x_$").replace("blue plain", "=é")
    )
    small = "encoder=test_vit2 pretrained=false image_size=64 width=24 base_epochs=1 step_epochs=1"
    shell("wfil init 'my data' --novel '<script>$(touch pwned) $x_$,=é'")
    assert "results/mine/table1.csv" in (plan := shell("wfil run --dry-run 2>&1")) and "results/demo" not in plan
    targets = "results/mine/{report.html,table1.csv,base.safetensors}"
    shell(f"wfil run {targets} --config {small} 'methods=[WFIL,wfil-plus]'")
    page = (tmp_path / "results/mine/report.html").read_text()
    assert "&lt;script&gt;$(touch pwned)" in page and "<script" not in page and str(tmp_path) not in page
    assert (
        page.count('src="data:image/') == page.count("<img") > 10
        and "Ranks and the merge" in page
        and "<h2>Training" in page
    )
    assert ",'=é," in (tmp_path / "results/mine/runs.csv").read_text() and not list(tmp_path.rglob("pwned"))
    assert len(wfil.load(tmp_path / "results/mine/base.safetensors").classes) == 19


def test_the_default_target_is_the_demo(shell):
    assert re.search(r"generate +1", shell("wfil run --dry-run 2>&1"))


@pytest.mark.parametrize(
    "export", ["cvat_segmentation_mask", "labelme", "roboflow_coco", "roboflow_png_mask", "yolo_seg"]
)
def test_real_exports_are_learnt_as_they_are(real_data, default_encoder, export, tmp_path, monkeypatch):
    monkeypatch.setattr("wfil.learners.plus.lesson.detail.ITERATIONS", 100)
    monkeypatch.setattr("wfil.learners.plus.lesson.views.VIEWS", 8)
    folder = real_data / "exports" / export
    if export == "roboflow_png_mask":
        with pytest.raises(wfil.WfilError, match=r"(?s)2 faults.*frame_0108.*frame_0113"):
            wfil.learn(folder)
    model = wfil.learn(folder, skip_bad=export == "roboflow_png_mask", working_size=112)
    scores = model.score(folder, skip_bad=True)
    assert "taught with all" in scores.remarks[0]
    # A mean, since one large class of many would pass for any reading of the others.
    assert fmean(iou for name, iou in scores.iou().items() if name != "background") > 25
    image = next(file for file in sorted(folder.rglob("*.*g")) if "Segmentation" not in str(file))
    assert wfil.predict(model, image, tmp_path) == [] and model.predict(image).any()
