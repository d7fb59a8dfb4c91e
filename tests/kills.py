"""Kills a run at random moments. `python -m tests.kills 20` does so across the whole demo."""

import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.project import Project

WARM_UP = 2.5  # Seconds until torch is imported.


def kill_repeatedly(project, arguments, kills, gap, seed=0):
    """Each kill falls within `gap` seconds after the run's first jobs could start, or (one in four) during its start.

    Odd kills hit only Snakemake, and even ones all its processes. Returns how many found the run alive.
    """
    chance, hits, log = random.Random(seed), 0, project.folder / "killed.log"
    for number in range(kills):
        with log.open("w") as stream:
            process = project.start(*arguments, stdout=stream, start_new_session=True)
        if number % 4 == 3:
            time.sleep(chance.uniform(0, 2))
        else:
            while process.poll() is None and "Job stats" not in log.read_text():
                time.sleep(0.05)
            time.sleep(WARM_UP + chance.uniform(0, gap))
        assert process.poll() in (None, 0), log.read_text()
        if process.poll() is None:
            (os.kill if number % 2 else os.killpg)(process.pid, signal.SIGKILL)
            hits += 1
        process.wait()
    return hits


def main(kills):
    table = "results/demo/table1.csv"
    arguments = [table, "--config", "checkpoint_seconds=1"]
    with tempfile.TemporaryDirectory() as folder:
        calm, killed = (Project.create(Path(folder, name)) for name in ("calm", "killed"))
        started = time.monotonic()
        calm.run(*arguments)
        hits = kill_repeatedly(killed, arguments, kills, gap=2 * (time.monotonic() - started) / kills)
        left = killed.run(*arguments).total()
        same = killed.table(table) == calm.table(table) and killed.weights() == calm.weights()
    print(f"{hits} kills, {left} jobs left after the last. Same table and weights: {same}")
    sys.exit(not same)


if __name__ == "__main__":
    main(int(sys.argv[1]))
