"""The command that opens the labelling page."""

import os
import secrets
import signal
import sys
import webbrowser
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import click

from wfil.cli.common import FILE, FOLDER, PATH, device_option, image_options
from wfil.errors import WfilError
from wfil.locks import require_posix
from wfil.startup import tuned_start


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--model", type=FILE, help="A model to correct or add to. It is left as it is.")
@click.option("--labels", type=PATH, help="Where labels and models are kept. The default is FOLDER/wfil-labels.")
@click.option("--encoder", metavar="NAME", help="A timm name, for a new model. The default is DINOv2-S.")
@click.option("--port", type=click.IntRange(0, 65535), help="The default is 8427, or else any free one.")
@click.option("--browser/--no-browser", default=True, help="Open the page, or only print its address.")
@device_option
@image_options
def label(
    folder: Path,
    model: Path | None,
    labels: Path | None,
    encoder: str | None,
    port: int | None,
    browser: bool,
    device: str,
    bands: list[int],
    value_range: tuple[float, float] | None,
) -> None:
    """Paint a few strokes on your images in the browser, correct what is predicted, and save a model."""
    if model and encoder:
        raise click.UsageError("A model keeps its encoder, so give that only without --model.")
    require_posix("The labelling page")
    if not (find_spec("flask") and find_spec("waitress")):
        raise WfilError("The page needs wfil's extra `label`: pip install flask waitress")
    with tuned_start():
        from wfil.data.depth import Depth
        from wfil.data.listing import LABELS_FOLDER
        from wfil.label.server import HOST, listen, serve
        from wfil.label.session import Session
        from wfil.settings import require_device_name

    require_device_name(device)  # The page opens before torch has loaded.
    depth, labels = Depth().overridden(value_range, bands), labels or folder / LABELS_FOLDER
    with listen(port) as listener, closing(Session(folder, labels, model, encoder, depth, device)) as session:
        token = secrets.token_hex(16)
        address = f"http://{HOST}:{listener.getsockname()[1]}/{token}/"
        click.echo(f"Open {address}\nEach stroke is saved in {labels}. Ctrl-C stops the page.")
        # Without a display, Python would start a text browser in this terminal.
        if browser and (sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
            webbrowser.open(address)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        serve(session, token, listener)
