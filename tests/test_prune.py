"""`wfil prune` frees what no experiment uses, and never what took time and is still wanted."""

import shutil

from tests.project import MODEL, TABLE, TABLES


def test_it_removes_only_what_no_experiment_uses(project):
    assert "Everything in the store is in use" in project.wfil("prune")
    project.run(TABLE, "--config", "methods=[POP]")
    listed = project.wfil("prune", input="n")
    assert "/scores-WFIL-2" in listed and "/WFIL-2" not in listed  # The model still needs WFIL's steps.
    project.run(MODEL, "--config", "methods=[POP]")
    assert "/WFIL-2" in project.wfil("prune", input="n") and project.stored("WFIL-2-*")
    project.wfil("prune", "--yes")
    assert project.plan() == {"step": 2, "evaluate": 2} | TABLES
    shutil.rmtree(project.folder / "results/tiny")
    project.wfil("prune", "--yes")
    assert not project.stored("[!.]*-*")


def test_it_keeps_what_an_unfinished_first_run_made(fresh):
    fresh.run(TABLE, "--until", "base")
    fresh.wfil("prune", "--yes")
    assert "base" not in fresh.plan()


def test_it_keeps_all_that_a_failed_run_replaced(project):
    project.error(TABLE, MODEL, "--config", "novel=[red stripde]")
    project.wfil("prune", "--yes")
    assert project.plan() == {"list_supports": 1} | TABLES


def test_it_keeps_the_outside_store_of_a_renamed_project(fresh, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    with (fresh.folder / "config.yaml").open("a") as config:
        config.write(f"cache_dir: {outside / 'store'}\n")
    project = fresh.copy_to(outside / "before")
    project.run(TABLE, "--config", "methods=[POP]")
    project.folder = project.folder.rename(outside / "after")
    # Neither a newcomer in its old place nor the project itself may give its work up.
    for each in (fresh.copy_to(outside / "before"), project):
        assert "Everything in the store is in use" in each.wfil("prune", "--yes")
    assert project.plan("methods=[POP]") == {}
