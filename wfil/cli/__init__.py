"""The command line. Each command imports what it needs when it runs, so that --help answers at once."""

import logging
from contextlib import closing
from typing import Any

import click

from wfil.cli import data, device, label, models, workflow
from wfil.errors import WfilError
from wfil.progress import Bar, log, reporting

COMMANDS = [
    label.label,
    data.check,
    models.learn,
    models.predict,
    models.evaluate,
    models.edit,
    models.info,
    models.export,
    device.check_device,
    workflow.init,
    workflow.run,
    data.shapes,
    workflow.prune,
]


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with closing(Bar()) as bar, reporting(bar):
                return super().invoke(ctx)
        except WfilError as error:
            raise click.ClickException(str(error)) from None
        except (PermissionError, NotADirectoryError) as error:
            raise click.ClickException(f"{error}. Choose another path, or fix the permissions.") from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=Commands, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="wfil")
def main() -> None:
    """Teach a segmentation model new classes from a few labelled images.

    \b
      wfil label photos/
      wfil check examples/
      wfil learn examples/ -o model.safetensors
      wfil predict model.safetensors photos/ -o predictions/

    Exit codes: 0 done, 1 a fault in the input or a failed job, 2 wrong usage.
    """
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
