"""Running the installed workflow from any folder, and starting a configuration there."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from wfil.files import read_yaml
from wfil.workflow.store import DEFAULT_STORE

CONFIG = Path("config.yaml")


def snakefile() -> Path:
    """A wheel carries the workflow inside the package. A checkout has it beside the package."""
    package = Path(__file__).parents[1]
    return next(path for path in (package / "pipeline/Snakefile", package.parent / "Snakefile") if path.exists())


def run_snakemake(arguments: Sequence[str]) -> NoReturn:
    has_cores = any(re.match("-[cj]|--(cores|jobs|profile)", argument) for argument in arguments)
    cores = [] if has_cores else ["--cores", "all"]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *cores, "--snakefile", str(snakefile()), *arguments])


def starting_config(name: str, experiment: dict[str, Any]) -> str:
    settings = yaml.safe_dump({"experiments": {name: experiment}}, sort_keys=False, allow_unicode=True)
    return (
        f"# Any setting of docs/settings.md can be added. Run it with: wfil run results/{name}/report.html\n{settings}"
    )


def configured_store() -> Path:
    config = read_yaml(CONFIG) if CONFIG.exists() else None
    return Path(str((config or {}).get("cache_dir", DEFAULT_STORE))).expanduser()
