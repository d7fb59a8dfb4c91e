"""Kills, rival runs, bad disks and bad numbers: a run either ends in the right table or in none."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.kills import kill_repeatedly
from tests.project import TABLE, TABLES
from wfil.locks import try_lock, waiting_for

ENDLESS = [TABLE, "--config", "base_epochs=100000"]


def wait_for_training(project, process):
    while not any(
        "Iteration" in log.read_text() and not log.with_name("record.json").exists()
        for log in project.stored("base-*/fold0/log.txt")
    ):
        assert process.poll() is None
        time.sleep(0.1)


def test_killed_runs_end_in_the_uninterrupted_runs_table(finished, fresh):
    arguments = [TABLE, "--config", "checkpoint_seconds=0"]
    assert kill_repeatedly(fresh, arguments, kills=4, gap=2) >= 3
    fresh.run(*arguments)
    assert fresh.table() == finished.table() and fresh.weights() == finished.weights()


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["^C", "TERM"]
)
def test_a_stopped_run_leaves_a_checkpoint_one_line_and_no_process(project, send, number):
    process = project.start(*ENDLESS, "checkpoint_seconds=9999", start_new_session=True)
    wait_for_training(project, process)
    family = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, number)
    output, _ = process.communicate(timeout=60)
    assert output.splitlines()[-1].startswith("Stopped.") and output.count("Stopped") == 1 and "Trace" not in output
    assert process.returncode and project.stored("base-*/fold0/checkpoint.safetensors")
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(family, 2)[1])


def test_a_second_run_in_the_same_folder_is_turned_away(project):
    first = project.start(*ENDLESS)
    try:
        wait_for_training(project, first)
        assert "Another run is using" in project.error(TABLE)
    finally:
        first.kill()
        first.communicate()
    assert project.run(TABLE) == TABLES


def test_a_nan_loss_gives_an_error_and_no_table(project):
    assert "Lower the learning rates" in project.error(TABLE, "--config", "step_rate=1e30")
    assert not (project.folder / TABLE).exists()


def test_a_bug_is_shown_last_and_is_not_tried_again(project):
    project.edit("wfil/learners/pop/lesson/merge_rules/scaled.py", "return", "raise MemoryError('no room') #")
    output = project.error(TABLE, "--retries", "30")
    assert "MemoryError: no room" in output[-1000:] and output.count("Error in rule step") == 1


def test_a_full_disk_gives_an_error_and_no_table(project):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    arguments = [TABLE, "--config", "base_epochs=1", "methods=[POP]"]
    assert "Could not write" in project.error(*arguments, preexec_fn=small_disk)
    assert not (project.folder / TABLE).exists() and len(project.stored("base-*/*/model.safetensors")) == 1
    assert project.run(*arguments)["base"] == 1


def test_a_stale_file_handle_is_tried_again(finished, fresh):
    """Even `skip_bad` must not take it for a faulty file."""
    failing_once = f"""
def _away(path):
    if path.name == "train0007.png" and not Path("was away").exists():
        Path("was away").touch()
        raise OSError({errno.ESTALE}, {os.strerror(errno.ESTALE)!r})

def image_bytes("""
    fresh.edit("wfil/data/decoding.py", "\ndef image_bytes(", failing_once)
    fresh.edit("wfil/data/decoding.py", "        with path.open(", "        _away(path)\n        with path.open(")
    fresh.configure(datasets={"shapes": {"root": "data", "skip_bad": True}})
    output = fresh.output(TABLE, "--until", "index")
    assert "Trying again" in output and "Skipped" not in output


def test_a_job_refuses_code_that_changed_while_it_waited(project):
    project.edit("wfil/learners/pop/lesson/merge_rules/scaled.py", "1 / (1 +", "1 / (2 +")
    command = [sys.executable, "-m", "wfil.workflow.execute", *project.stored("WFIL-*/*/*/step1")]
    result = subprocess.run(command, cwd=project.folder, env=project.environment(), capture_output=True, text=True)
    assert "code changed" in result.stderr


def test_work_goes_on_where_there_are_no_locks_and_says_so(tmp_path, monkeypatch, caplog):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    with waiting_for(tmp_path / "lock"), waiting_for(tmp_path / "lock"):
        assert "has no file locks" in caplog.text


def test_a_job_says_whom_it_waits_for(tmp_path, monkeypatch, caplog):
    held = try_lock(tmp_path / "lock")
    monkeypatch.setattr("time.sleep", lambda _: held.close())
    with waiting_for(tmp_path / "lock"):
        assert "Waiting for another process" in caplog.text
