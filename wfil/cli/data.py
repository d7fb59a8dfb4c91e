"""Commands for labelled folders."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from wfil.cli.common import FOLDER, PATH, data_options, describe, image_options
from wfil.errors import WfilError, bullets
from wfil.files import require_new, write_bytes
from wfil.startup import tuned_start


@click.command()
@click.argument("data", type=FOLDER)
@click.option(
    "-o", "--output", type=PATH, default="wfil-check", show_default=True, help="Folder for the overlay sheet."
)
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@data_options
@image_options
def check(data: Path, output: Path, as_json: bool, classes: list[str], skip_bad: bool, **choices: Any) -> None:
    """Show how a labelled folder is read: its format, classes, counts and faults."""
    with tuned_start():
        from wfil.data.depth import Depth
        from wfil.data.findings import findings
        from wfil.data.folder import opened
        from wfil.data.images import encoded
        from wfil.data.index import faults_error
        from wfil.data.listing import mark_as_output
        from wfil.evaluation.pictures import overlay_sheet

    with ExitStack() as stack:
        try:
            dataset = stack.enter_context(opened(data, classes, skip_bad=True, depth=Depth().overridden(**choices)))
        except WfilError as error:
            if as_json:
                click.echo(json.dumps({"faults": [str(error)]}, indent=1))
            raise
        if as_json:
            click.echo(json.dumps(findings(dataset), indent=1))
        else:
            describe(dataset)
        if not output.exists():
            mark_as_output(output)
        write_bytes(output / "overlays.jpg", encoded(overlay_sheet(dataset), "JPEG"))
        click.echo(f"See whether the labels fit the images: {output / 'overlays.jpg'}", err=as_json)
        if dataset.skipped and not skip_bad:
            raise faults_error(data, dataset.skipped)
        if dataset.skipped:
            click.echo(f"Skipped:{bullets(dataset.skipped)}", err=as_json)


@click.command()
@click.argument("folder", type=PATH)
@click.option("--count", type=click.IntRange(1, 10000), default=20, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def shapes(folder: Path, count: int, seed: int) -> None:
    """Generate labelled pictures of shapes, to try the other commands on."""
    require_new(folder)
    from wfil.data.demo import write_scenes

    write_scenes(folder, count, seed)
