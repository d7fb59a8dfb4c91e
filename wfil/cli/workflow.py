"""Commands for experiments."""

from pathlib import Path

import click

from wfil.cli.common import FOLDER, data_options, describe, names
from wfil.errors import WfilError
from wfil.files import require_new, write_bytes
from wfil.locks import require_posix
from wfil.startup import tuned_start


@click.command()
@click.argument("data", type=FOLDER)
@click.option("--novel", type=names, required=True, metavar="NAMES", help="The classes to learn from few images.")
@data_options
def init(data: Path, novel: list[str], classes: list[str], skip_bad: bool) -> None:
    """Write a config.yaml for an experiment on your own dataset."""
    with tuned_start():
        from wfil.cli.project import CONFIG, starting_config
        from wfil.data.folder import opened
        from wfil.data.supports import require_examples
        from wfil.data.task import Task

    require_new(CONFIG)
    with opened(data, classes, skip_bad) as dataset:
        describe(dataset)
        require_examples(Task(dataset, novel))
    given = {"root": data.as_posix(), "novel": novel, "classes": classes, "skip_bad": skip_bad}
    settings = {key: value for key, value in given.items() if value} | {"methods": ["wfil-plus"], "increments": [5]}
    write_bytes(CONFIG, starting_config("mine", settings).encode())
    click.echo(f"Wrote {CONFIG}. Next: wfil run results/mine/report.html")


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> None:
    """Run the workflow in this folder. ARGUMENTS go to Snakemake.

    Without a target, it makes table1.csv for the experiments of this folder's config.yaml, and its predictions, or else
    runs the demo. It uses all cores unless told otherwise.
    """
    from wfil.cli.project import run_snakemake

    require_posix("The workflow")
    run_snakemake(arguments)


@click.command()
@click.option("--cache-dir", type=FOLDER, help="The workflow's cache_dir. The default is config.yaml's.")
@click.option("--yes", is_flag=True, help="Remove without asking.")
def prune(cache_dir: Path | None, yes: bool) -> None:
    """List, then remove, the store's folders that no experiment uses."""
    from wfil.cli.project import configured_store
    from wfil.workflow.prune import lock_results, remove, unused_folders

    require_posix("The workflow")
    if not (store := cache_dir or configured_store()).is_dir():
        raise WfilError(f"There is no store at {store}. Run this in the project's folder, or give --cache-dir.")
    with lock_results():
        folders = unused_folders(store)
        sizes = [sum(file.stat().st_size for file in folder.rglob("*")) / 1e6 for folder in folders]
        for folder, size in zip(folders, sizes, strict=True):
            click.echo(f"{size:9.1f} MB  {folder}")
        if not folders:
            click.echo("Everything in the store is in use.")
        elif yes or click.confirm(f"Remove these {len(folders)} folders ({sum(sizes):.0f} MB)?"):
            for folder in folders:
                remove(folder)
