"""Commands for models."""

import logging
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from wfil.cli.common import (
    FILE,
    FOLDER,
    PATH,
    data_options,
    hardware_options,
    image_options,
    names,
    rename_option,
    renaming,
    show,
)
from wfil.data.writers import FORMATS
from wfil.errors import WfilError, bullets
from wfil.files import require_new, write_csv
from wfil.startup import tuned_start

scale_option = click.option(
    "--scale",
    type=click.Choice(["auto", "scene", "pixels"]),
    default="auto",
    show_default=True,
    help="For images unlike the examples in size. scene: they show the same at another resolution. "
    "pixels: they have the examples' pixel size, as a mosaic does. auto: each image decides.",
)


def _hardware(options: dict[str, Any]) -> dict[str, Any]:
    """Takes them out of `options`."""
    return {name: options.pop(name) for name in ("device", "precision")}


@click.command()
@click.argument("examples", type=FOLDER)
@click.option("-o", "--output", type=PATH, required=True, help="The new model file. It must not exist yet.")
@click.option("--model", "old", type=FILE, help="A model to add to. Without one, start from a pretrained encoder.")
@click.option("--only", type=names, default="", metavar="NAMES", help="Teach just these of the examples' classes.")
@click.option("--fully-labelled", is_flag=True, help="The masks also label every class that the model knows.")
@click.option("--unlabelled", type=PATH, multiple=True, help="More images, in which to look for the new classes.")
@click.option("--method", default="wfil-plus", show_default=True, help="Any method that the workflow knows.")
@click.option("--encoder", metavar="NAME", help="A timm name, for a new model. The default is DINOv2-S.")
@click.option(
    "--working-size",
    type=int,
    metavar="PIXELS",
    help="The long side at which a new model sees images. The default follows from the objects' sizes.",
)
@data_options
@rename_option
@image_options
@hardware_options
def learn(
    examples: Path, output: Path, old: Path | None, encoder: str | None, working_size: int | None, **options: Any
) -> None:
    """Learn the classes of a few labelled images, and save a new model."""
    require_new(output)
    if old and (encoder or working_size):
        raise click.UsageError("A model keeps its encoder and working size, so give those only without --model.")
    with tuned_start():
        from wfil import api

    if old:
        model = api.load(old, **_hardware(options)).learn(examples, **options)
    else:
        model = api.learn(examples, encoder=encoder or api.DEFAULT_ENCODER, working_size=working_size, **options)
    model.save(output)
    click.echo(f"Saved {output}. It knows: {', '.join(model.classes[1:])}")
    scores = {
        name: "too few new examples to hold one out" if iou is None else iou for name, iou in model.held_out.items()
    }
    show("IoU (%) on held-out examples. Label more images where it is low:", scores)


@click.command()
@click.argument("model", type=FILE)
@click.argument("images", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, required=True, help="A new or empty folder.")
@click.option(
    "--format",
    type=click.Choice(["masks", *FORMATS]),
    default="masks",
    show_default=True,
    help="Masks and overlays, or a dataset to correct in a labelling tool.",
)
@click.option("--pixel-size", metavar="SIZE", help="Such as 0.25mm, for real units. The default is a TIFF's own.")
@click.option("--min-confidence", type=click.FloatRange(0, 1), default=0, help="Label less certain pixels 255.")
@scale_option
@image_options
@hardware_options
def predict(model: Path, images: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Write a mask and an overlay for each image, and tables of what was found.

    IMAGES are files or folders. An unreadable file is reported, and the rest are done.
    """
    with tuned_start():
        from wfil import api

    failures = api.predict(api.load(model, **_hardware(options)), images, output, **options)
    written = "masks, overlays" if options["format"] == "masks" else "a dataset"
    click.echo(f"Wrote {written}, areas.csv, objects.csv and to_label.csv to {output}")
    if failures:
        raise WfilError(f"{len(failures)} files were left out:{bullets(failures)}")


@click.command()
@click.argument("model", type=FILE)
@click.argument("data", type=FOLDER)
@click.option("--csv", "table", type=PATH, help="A new file for each image's scores, the worst first.")
@scale_option
@data_options
@rename_option
@image_options
@hardware_options
def evaluate(model: Path, data: Path, table: Path | None, **options: Any) -> None:
    """Score a model on labelled images.

    It uses the data's validation split, or all images if there is none, and leaves out those that the model was
    taught with. Classes are matched by name.
    """
    if table:
        require_new(table)
    with tuned_start():
        from wfil import api

    scores = api.load(model, **_hardware(options)).score(data, **options)
    rows = {
        name: "".join(f"{'-' if value is None else f'{value:.1f}':>11}" for value in (of.iou, of.precision, of.recall))
        for name, of in scores.by_class().items()
    }
    images = [{key: round(v, 2) if isinstance(v, float) else v for key, v in row.items()} for row in scores.images()]
    show(f"Scores (%) on {len(images)} images:", {"": f"{'IoU':>11}{'precision':>11}{'recall':>11}"} | rows)
    if objects := [iou for name, iou in scores.iou().items() if name != "background"]:
        click.echo(f"Mean: {fmean(objects):.1f} IoU without background, and {fmean(scores.iou().values()):.1f} with it")
    for remark in scores.remarks:
        click.echo(remark)
    if table:
        write_csv(table, list(dict.fromkeys(column for row in images for column in row)), images)
        click.echo(f"Wrote each image's scores to {table}")


@click.command()
@click.argument("model", type=FILE)
@click.option("-o", "--output", type=PATH, required=True, help="The new model file. It must not exist yet.")
@click.option("--rename", multiple=True, callback=renaming, metavar="OLD=NEW", help="If NEW is a class, they merge.")
@click.option("--remove", multiple=True, metavar="NAME", help="Its pixels become background.")
def edit(model: Path, output: Path, rename: dict[str, str], remove: tuple[str, ...]) -> None:
    """Rename, merge or remove a model's classes, and save a new model."""
    if not rename and not remove:
        raise click.UsageError("Say what to change, with --rename OLD=NEW or --remove NAME.")
    require_new(output)
    with tuned_start():
        from wfil import api

    edited = api.load(model, device="cpu").edit(rename=rename, remove=remove)
    edited.save(output)
    click.echo(f"Saved {output}. It knows: {', '.join(edited.classes[1:])}")


@click.command()
@click.argument("model", type=FILE)
def info(model: Path) -> None:
    """Show a model's classes, encoder and working scale, and how each class was learnt."""
    with tuned_start():
        from wfil.learners.interface import load_model

    loaded = load_model(model)
    tiled = f", in tiles of {loaded.network.image_size}" if loaded.working_size > loaded.network.image_size else ""
    click.echo(f"Encoder: {loaded.network.encoder}\nWorking size: {loaded.working_size} pixels on the long side{tiled}")
    if sides := [side for lesson in loaded.lessons for side in lesson.sides]:
        click.echo(f"Examples: {min(sides)} to {max(sides)} pixels on the long side")
    for words in loaded.depth.in_words():
        click.echo(words)
    histories = {
        f"{label:3} {name}": "; then ".join(
            f"{lesson.method}, {lesson.examples[name]} images" for lesson in loaded.lessons if name in lesson.examples
        )
        for label, name in enumerate(loaded.classes)
    }
    show("Classes:", histories)


@click.command()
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
        from wfil.learners.interface import load_model
        from wfil.model.export import export_onnx

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    height, width = export_onnx(load_model(model), output, shape[::-1])
    click.echo(f"Wrote {output}. Its input is RGB bytes of shape [{height}, {width}, 3].")
