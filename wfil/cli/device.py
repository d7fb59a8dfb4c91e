"""The command that tries a device."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from wfil.cli.common import hardware_options
from wfil.errors import WfilError
from wfil.startup import tuned_start


@click.command("check-device")
@hardware_options
def check_device(device: str, precision: Any) -> None:
    """Try your GPU: run each stage briefly, compare it with the CPU, and show speed and memory.

    It takes about a minute, and downloads nothing.
    """
    with tuned_start():
        from wfil.data.demo import write_demo
        from wfil.data.folder import opened
        from wfil.data.task import Task
        from wfil.evaluation.device_check import compare_with_cpu
        from wfil.model.compute import Compute

    compute, wrong = Compute.choose(precision, device), []
    click.echo(f"Comparing {compute} with cpu in fp32")
    click.echo(f"{'stage':30}{'seconds':>9}{'on the CPU':>12}{'GiB':>7}{'difference':>12}")
    with TemporaryDirectory() as folder:
        write_demo(Path(folder), 40, 4)
        with opened(Path(folder)) as dataset:
            for found in compare_with_cpu(Task(dataset, dataset.classes[-1:]), compute):
                click.echo("{:30}{:9.2f}{:12.2f}{:7.2f}{:12.1%}".format(*found))
                wrong += [] if found.agrees else [found.stage]
    if wrong:
        raise WfilError(
            f"These differ from the CPU: {'; '.join(wrong)}. Try --precision fp32, or else use --device cpu."
        )
    click.echo("Every stage agrees with the CPU.")
