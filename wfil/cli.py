"""The command line. Each command imports what it needs when it runs, so that --help answers at once."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wfil.errors import WfilError, bullets
from wfil.files import require_new, write_bytes
from wfil.startup import tuned_start

if TYPE_CHECKING:
    from wfil.data.dataset import Dataset

PATH = click.Path(path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except WfilError as error:
            raise click.ClickException(str(error)) from None
        except (PermissionError, NotADirectoryError) as error:
            raise click.ClickException(f"{error}. Choose another path, or fix the permissions.") from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def data_options(command: Callable[..., None]) -> Callable[..., None]:
    meaning = (
        "What the masks' values 0, 1, 2... mean, such as background,crack,rust. The default is the folder's own list."
    )
    command = click.option("--skip-bad", is_flag=True, help="Go on without faulty files.")(command)
    return click.option("--classes", type=names, default="", metavar="NAMES", help=meaning)(command)


def show(title: str, values: Mapping[str, Any]) -> None:
    width = max(map(len, values), default=0)
    lines = (
        f"  {name:{width}}  {f'{value:5.1f}' if isinstance(value, float) else value}" for name, value in values.items()
    )
    click.echo("\n".join([title, *lines]))


def describe(dataset: "Dataset") -> None:
    from wfil.use.data import image_counts

    sizes = ", ".join(f"{len(dataset.rows(part))} {part}" for part in ("train", "validation"))
    click.echo(f"Format: {dataset.format}")
    click.echo(f"Images: {len(dataset.rows('all'))} ({sizes}{'' if dataset.own_split else '; split by wfil'})")
    show("Images of each class:", {name: count or "none" for name, count in image_counts(dataset).items()})
    for note in dataset.notes:
        click.echo(f"Note: {note}")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="wfil")
def main() -> None:
    """Teach a segmentation model new classes from a few labelled images.

    \b
      wfil check examples/
      wfil learn examples/ -o model.safetensors
      wfil predict model.safetensors photos/ -o predictions/

    Exit codes: 0 done, 1 a fault in the input or a failed job, 2 wrong usage.
    """
    import logging

    logging.getLogger("wfil").addHandler(logging.StreamHandler())
    logging.getLogger("wfil").setLevel(logging.INFO)


@main.command()
@click.argument("data", type=FOLDER)
@click.option(
    "-o", "--output", type=PATH, default="wfil-check", show_default=True, help="Folder for the overlay sheet."
)
@data_options
def check(data: Path, output: Path, classes: list[str], skip_bad: bool) -> None:
    """Show the format, classes, counts and faults of a labelled folder."""
    from wfil.data.index import faults_message
    from wfil.data.listing import mark_as_output
    from wfil.evaluation.pictures import encoded
    from wfil.use.data import opened, overlay_sheet

    with opened(data, classes, skip_bad=True) as dataset:
        describe(dataset)
        if not output.exists():
            mark_as_output(output)
        write_bytes(output / "overlays.jpg", encoded(overlay_sheet(dataset), "JPEG"))
        click.echo(f"See whether the labels fit the images: {output / 'overlays.jpg'}")
        if dataset.skipped and not skip_bad:
            raise WfilError(faults_message(data, dataset.skipped))
        if dataset.skipped:
            click.echo(f"Skipped:{bullets(dataset.skipped)}")


@main.command()
@click.argument("examples", type=FOLDER)
@click.option("-o", "--output", type=PATH, required=True, help="The new model file. It must not exist yet.")
@click.option("--model", "old", type=FILE, help="A model to add to. Without one, start from a pretrained encoder.")
@click.option("--only", type=names, default="", metavar="NAMES", help="Teach just these of the examples' classes.")
@click.option("--fully-labelled", is_flag=True, help="The masks also label every class that the model knows.")
@click.option("--unlabelled", type=PATH, multiple=True, help="More images, in which to look for the new classes.")
@click.option("--encoder", metavar="NAME", help="A timm name, for a new model. The default is DINOv2-S.")
@click.option(
    "--working-size",
    type=int,
    metavar="PIXELS",
    help="The long side at which a new model sees images. The default follows from the objects' sizes.",
)
@data_options
def learn(
    examples: Path, output: Path, old: Path | None, encoder: str | None, working_size: int | None, **options: Any
) -> None:
    """Learn the classes of a few labelled images, and save a new model."""
    require_new(output)
    if old and (encoder or working_size):
        raise click.UsageError("A model keeps its encoder and working size, so give those only without --model.")
    with tuned_start():
        from wfil.use import api

    if old:
        model = api.load(old).learn(examples, **options)
    else:
        model = api.learn(examples, encoder=encoder or api.DEFAULT_ENCODER, working_size=working_size, **options)
    model.save(output)
    click.echo(f"Saved {output}. It knows: {', '.join(model.classes[1:])}")
    scores = {name: "too few examples to hold one out" if iou is None else iou for name, iou in model.held_out.items()}
    show("IoU (%) on held-out examples. Label more images where it is low:", scores)


@main.command()
@click.argument("model", type=FILE)
@click.argument("images", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, help="A new or empty folder.")
@click.option("--min-confidence", type=click.FloatRange(0, 1), default=0, help="Label less certain pixels 255.")
def predict(model: Path, images: tuple[Path, ...], output: Path, min_confidence: float) -> None:
    """Write a mask and an overlay for each image, and a table of areas.

    IMAGES are files or folders. An unreadable file is reported, and the rest are done.
    """
    with tuned_start():
        from wfil.use import api

    failures = api.predict(model, images, output, min_confidence=min_confidence)
    click.echo(f"Wrote masks, overlays and areas.csv to {output}")
    if failures:
        raise WfilError(f"{len(failures)} files were left out:{bullets(failures)}")


@main.command()
@click.argument("model", type=FILE)
@click.argument("data", type=FOLDER)
@data_options
def evaluate(model: Path, data: Path, **options: Any) -> None:
    """Score a model on labelled images.

    It uses the data's validation split, or all images if there is none. Classes are matched by name.
    """
    with tuned_start():
        from wfil.use import api

    scores = api.load(model).evaluate(data, **options)
    show("IoU (%):", scores)
    click.echo(f"Mean: {sum(scores.values()) / max(len(scores), 1):.1f}")


@main.command()
@click.argument("model", type=FILE)
def info(model: Path) -> None:
    """Show a model's classes, encoder and working scale, and how each class was learnt."""
    with tuned_start():
        from wfil.model.store import load_model

    loaded = load_model(model)
    tiled = f", in tiles of {loaded.network.image_size}" if loaded.working_size > loaded.network.image_size else ""
    click.echo(f"Encoder: {loaded.network.encoder}\nWorking size: {loaded.working_size} pixels on the long side{tiled}")
    histories = {
        f"{label:3} {name}": "; then ".join(
            f"{lesson.method}, {lesson.examples[name]} images" for lesson in loaded.lessons if name in lesson.examples
        )
        for label, name in enumerate(loaded.classes)
    }
    show("Classes:", histories)


@main.command()
@click.argument("model", type=FILE)
@click.option("-o", "--output", type=PATH, required=True, help="The ONNX file. It must not exist yet.")
@click.option(
    "--shape",
    type=(click.IntRange(1), click.IntRange(1)),
    default=(1, 1),
    metavar="WIDTH HEIGHT",
    help="Your images' size or proportions. The default is square.",
)
def export(model: Path, output: Path, shape: tuple[int, int]) -> None:
    """Write a model as ONNX, after checking it with onnxruntime."""
    require_new(output)
    with tuned_start():
        from wfil.model.store import load_model
        from wfil.use.export import export_onnx

    height, width = export_onnx(load_model(model), output, shape[::-1])
    click.echo(f"Wrote {output}. Its input is RGB bytes of shape [{height}, {width}, 3].")


@main.command()
@click.argument("data", type=FOLDER)
@click.option("--novel", type=names, required=True, metavar="NAMES", help="The classes to learn from few images.")
@data_options
def init(data: Path, novel: list[str], classes: list[str], skip_bad: bool) -> None:
    """Write a config.yaml for an experiment on your own dataset."""
    from wfil.data.supports import require_examples
    from wfil.data.task import Task
    from wfil.use.data import opened
    from wfil.workflow.project import CONFIG, starting_config

    require_new(CONFIG)
    with opened(data, classes, skip_bad) as dataset:
        describe(dataset)
        require_examples(Task(dataset, novel))
    given = {"root": data.as_posix(), "novel": novel, "classes": classes, "skip_bad": skip_bad}
    settings = {key: value for key, value in given.items() if value} | {"methods": ["wfil-plus"], "increments": [5]}
    write_bytes(CONFIG, starting_config("mine", settings).encode())
    click.echo(f"Wrote {CONFIG}. Next: wfil run results/mine/report.html")


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> None:
    """Run the workflow in this folder. ARGUMENTS go to Snakemake.

    Without any, it makes results/demo/table1.csv. It uses all cores unless told otherwise.
    """
    from wfil.workflow.project import run_snakemake

    run_snakemake(arguments)


@main.command()
@click.argument("folder", type=PATH)
@click.option("--count", type=click.IntRange(1, 10000), default=20, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def shapes(folder: Path, count: int, seed: int) -> None:
    """Generate labelled pictures of shapes, to try the other commands on."""
    require_new(folder)
    from wfil.data.demo import write_scenes

    write_scenes(folder, count, seed)


@main.command()
@click.option("--cache-dir", type=FOLDER, help="The workflow's cache_dir. The default is config.yaml's.")
@click.option("--yes", is_flag=True, help="Remove without asking.")
def prune(cache_dir: Path | None, yes: bool) -> None:
    """List, then remove, the stored stages that no experiment uses."""
    from wfil.workflow.job import Job
    from wfil.workflow.project import configured_store
    from wfil.workflow.prune import lock_results, unused_stages

    with lock_results():
        folders = unused_stages(cache_dir or configured_store())
        sizes = [sum(file.stat().st_size for file in folder.rglob("*")) / 1e6 for folder in folders]
        for folder, size in zip(folders, sizes, strict=True):
            click.echo(f"{size:9.1f} MB  {folder}  {Job.load(folder).title}")
        if not folders:
            click.echo("Every stored stage is in use.")
        elif yes or click.confirm(f"Remove these {len(folders)} stages ({sum(sizes):.0f} MB)?"):
            for folder in folders:
                Job.load(folder).discard()
