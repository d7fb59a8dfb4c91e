"""Times each stage through each interface, beside the plain formulation, and prints a Markdown table.

A workload is an encoder, a number of classes and a size of photo. It has two training and four validation photos, and
one novel class. docs/speed.md explains the rows.
"""

import argparse
import re
import tempfile
from functools import cache
from pathlib import Path

import torch

from benchmarks.speed import interfaces
from benchmarks.speed.measure import cost_of_work, in_own_process, relative_times
from benchmarks.speed.peak import encoder_operations, matmul_peak
from benchmarks.speed.stages import Plain, Wfil, prepared
from benchmarks.speed.workload import RECIPES, Workload
from wfil.model.compute import Compute

WORKLOADS = [(21, "small"), (81, "small"), (250, "small"), (21, "large")]
# Each row's title, its key among the interface's costs, and the plain stages that do the same work.
ROWS = {
    "engine": [
        ("index", "index", ["index"]),
        ("encoder", "encoder", ["encoder"]),
        ("inference", "inference", ["inference"]),
        ("base iteration", "base", ["base"]),
        ("factorise", "adapters", ["adapters"]),
        ("step iteration", "step", ["step"]),
        ("merge", "merge", ["merge"]),
        ("evaluation", "evaluation", ["evaluation"]),
        ("evaluation, cached", "cached_evaluation", ["evaluation"]),
        ("evaluation, wfil-plus", "plus_evaluation", []),
    ],
    "Snakemake": [
        ("index", "index", ["index"]),
        ("features", "features", []),
        ("base training", "base", ["base"]),
        ("step and merge", "step", ["adapters", "step", "merge"]),
        ("evaluation", "evaluate", ["evaluation"]),
        ("report", "report", []),
        ("whole run", "all", ["index", "base", "evaluation", "adapters", "step", "merge", "evaluation"]),
        ("nothing to do", "nothing", []),
    ],
    "command line": [
        ("check", "check", ["index"]),
        ("learn", "learn", []),
        ("evaluate", "evaluate", ["index", "evaluation"]),
        ("predict", "predict", ["evaluation"]),
    ],
    "Python": [
        ("learn", "learn", []),
        ("evaluate", "evaluate", ["index", "evaluation"]),
        ("predict", "predict", ["evaluation"]),
    ],
}
INTERFACES = {"Snakemake": interfaces.snakemake, "command line": interfaces.command_line, "Python": interfaces.python}
AT_EQUAL_PRECISION = ("inference", "step")


@cache
def stage_cost(way, stage, workload, precision):
    return cost_of_work(prepared, way, stage, workload, precision)


@cache
def interface_costs(interface, workload):
    return INTERFACES[interface](workload)


def cost_of(interface, key, workload):
    """None where the workload has no such stage."""
    if not workload.model_file.exists():
        in_own_process(workload.write)
    if interface != "engine":
        return interface_costs(interface, workload).get(key)
    if key == "cached_evaluation" and workload.experiment.base_encoder_share:
        return None
    return stage_cost(Wfil, key, workload, "auto")


def plain_cells(cost, stages, workload):
    plain = [stage_cost(Plain, stage, workload, "fp32") for stage in stages]
    if not plain or None in plain:
        return ["out of memory" if plain else "", "", ""]
    seconds = sum(each.seconds for each in plain)
    return [f"{seconds:.3f}", f"{max(each.gib for each in plain):.2f}", f"{seconds / cost.seconds:.1f}×"]


def note(stage, workload, peak):
    if stage == "encoder":
        speed = in_own_process(encoder_operations, workload) / stage_cost(Wfil, stage, workload, "auto").seconds
        return f"{speed / peak:.0%} of peak"
    if stage not in AT_EQUAL_PRECISION or workload.size != "small" or workload.classes > 81:
        return ""
    pairs = ([stage_cost(way, stage, workload, precision) for way in (Plain, Wfil)] for precision in ("fp32", "auto"))
    return "{:.1f}× in fp32, {:.1f}× at the default".format(*(plain.seconds / own.seconds for plain, own in pairs))


def print_rows(workload, only, peak):
    title = f"{workload.encoder}, {workload.classes}, {workload.size}"
    for interface, rows in ROWS.items():
        for stage, key, plain_stages in rows:
            if re.search(only, f"{title}, {interface}, {stage}") and (cost := cost_of(interface, key, workload)):
                cells = [f"{cost.seconds:.3f}", f"{cost.gib:.2f}", *plain_cells(cost, plain_stages, workload)]
                print_row(title, interface, stage, *cells, note(key, workload, peak) if interface == "engine" else "")


def print_growth(workloads, only):
    """What more classes add to the time and memory of the first workload."""
    for stage, key, _ in ROWS["engine"]:
        if "evaluation" not in key or not re.search(only, f"{workloads[0].encoder}, growth, {stage}"):
            continue
        if all(costs := [cost_of("engine", key, workload) for workload in workloads]):
            times = in_own_process(relative_times, prepared, [(Wfil, key, workload, "auto") for workload in workloads])
            growth = [(time - 1, cost.gib / costs[0].gib - 1) for time, cost in zip(times, costs, strict=True)]
            print_row(workloads[0].encoder, stage, *(f"{share:+.0%}" for pair in growth[1:] for share in pair))


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*columns):
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", metavar="REGEX", help="such as 'ResNet-50, 21, small, engine' or growth")
    parser.add_argument("--random-weights", action="store_true", help="download nothing; the ranks are then higher")
    options, compute, peak = parser.parse_args(), Compute.choose(), in_own_process(matmul_peak)
    print(f"{compute.device}, {torch.get_num_threads()} threads, {compute.dtype}, peak {peak / 1e9:.0f} GFLOP/s")
    with tempfile.TemporaryDirectory() as folder:
        workloads = [
            Workload(encoder, classes, size, not options.random_weights, Path(folder, f"{encoder}-{classes}-{size}"))
            for encoder in RECIPES
            for classes, size in WORKLOADS
        ]
        print_header("workload", "interface", "stage", "seconds", "GiB", "plain: seconds", "GiB", "ratio", "note")
        for workload in workloads:
            print_rows(workload, options.only, peak)
        print_header("encoder", "stage", "21 to 81 classes: time", "memory", "21 to 250: time", "memory")
        for encoder in RECIPES:
            print_growth([each for each in workloads if each.encoder == encoder and each.size == "small"], options.only)


if __name__ == "__main__":
    main()
