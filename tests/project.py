"""A copy of the project in a temporary folder, driven through the real Snakemake."""

import csv
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import yaml

from wfil.data.demo import write_demo

CHECKOUT = Path(__file__).parents[1]
TINY = {
    "extends": "demo",
    "dataset": "shapes",
    "novel": ["red striped", "green striped", "blue plain"],
    "folds": [0],
    "increments": [2],
    "methods": ["POP", "WFIL"],
    "width": 24,
    "image_size": 41,
    "crop_size": 41,
    "scale_range": [0.6, 0.7],
    "base_epochs": 8,
    "step_epochs": 6,
    "adapter_rate": 3e-4,
}
TABLE = "results/tiny/table1.csv"
MODEL = "results/tiny/model.safetensors"
TABLES = {"runs": 1, "table": 1}

BRIEF_DETAIL = {"ITERATIONS": 60, "MIN_ITERATIONS": 25}  # Generated pictures need little.


def set_constants(file, **values):
    """In a copy of one of wfil's modules, for processes that monkeypatch cannot reach."""
    with file.open("a") as module:
        module.writelines(f"{name} = {value}\n" for name, value in values.items())


def shorten_detail_training(folder):
    set_constants(folder / "wfil/learners/plus/lesson/detail.py", **BRIEF_DETAIL)


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)

    @classmethod
    def create(cls, folder, **settings):
        for name in ("wfil", "rules", "profiles"):
            shutil.copytree(CHECKOUT / name, folder / name)
        for name in ("Snakefile", "config.yaml"):
            shutil.copy(CHECKOUT / name, folder / name)
        shorten_detail_training(folder)
        # Snakemake's watch on memory takes a seventh of such short jobs' time. The steps keep it.
        for file in set(folder.glob("rules/*.smk")) - {folder / "rules/increment.smk"}:
            file.write_text(re.sub(r" +benchmark:\n.*\n", "", file.read_text()))
        write_demo(folder / "data", 60, 12)
        project = cls(folder)
        project.configure(datasets={"shapes": {"root": "data"}}, experiments={"tiny": TINY | settings})
        return project

    def copy_to(self, folder):
        return Project(shutil.copytree(self.folder, folder))

    def configure(self, **sections):
        config = yaml.safe_load((self.folder / "config.yaml").read_text())
        for key, section in sections.items():
            config[key] = config.get(key, {}) | section
        (self.folder / "config.yaml").write_text(yaml.safe_dump(config))

    def environment(self):
        path = os.pathsep.join([str(self.folder), os.environ.get("PYTHONPATH", "")])
        return os.environ | {"PYTHONPATH": path, "HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "snakemake", *arguments]
        if "--profile" not in arguments:
            command += ["--cores", "2"]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
        return subprocess.Popen(command, cwd=self.folder, env=self.environment(), text=True, **options)

    def output(self, *arguments, succeeds=True, **options):
        process = self.start(*arguments, **options)
        text, _ = process.communicate(timeout=900)
        assert (process.returncode == 0) == succeeds, text
        return text

    def run(self, *arguments):
        """How many jobs of each rule Snakemake ran, or with --dry-run would run."""
        stats = re.search(r"Job stats:\n.*\n.*\n((?:.+\n)+)", self.output(*arguments))
        lines = [line.split() for line in stats[1].splitlines()] if stats else []
        return Counter({rule: int(count) for rule, count in lines if rule != "total"})

    def plan(self, *settings, target=TABLE):
        return self.run(target, "-n", *(["--config", *settings] if settings else []))

    def error(self, *arguments, **options):
        return self.output(*arguments, succeeds=False, **options)

    def edit(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))

    def table(self, file=TABLE):
        with (self.folder / file).open(encoding="utf-8", newline="") as stream:
            return list(csv.DictReader(stream))

    def stored(self, pattern):
        """The store's paths that match, such as WFIL-2-*/*/*/step1."""
        return sorted(self.folder.glob(f"results/_store/{pattern}"))

    def weights(self):
        files = self.stored("base-*/*/model.safetensors") + self.stored("*/*/*/*/update.safetensors")
        return {file.relative_to(self.folder): file.read_bytes() for file in files}

    def files(self):
        return {path: path.stat().st_mtime_ns for path in self.folder.glob("results/**/*")}

    def add_example(self, *files):
        """Appends the code blocks of docs/architecture.md whose first lines name these files."""
        manual = (CHECKOUT / "docs/architecture.md").read_text()
        for file, code in (
            block for start in files for block in re.findall(f"```python\n# ({start}.*)\n([^`]*)", manual)
        ):
            (self.folder / file).parent.mkdir(exist_ok=True)
            with (self.folder / file).open("a") as module:
                module.write(code)

    def wfil(self, *arguments, **options):
        command = [sys.executable, "-m", "wfil", *arguments]
        options = {"cwd": self.folder, "env": self.environment(), "text": True} | options
        return subprocess.check_output(command, stderr=subprocess.STDOUT, **options)
