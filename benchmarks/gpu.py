"""Training on an NVIDIA GPU: its speed beside the plain formulation under the same autocast, and how busy the GPU is.

    python -m benchmarks.gpu

It runs the recipes' own batches from generated JPEG files, with random weights. `busy` is the share of the time in
which a kernel runs, as nvidia-smi reports it. That needs the package nvidia-ml-py.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import torch

from benchmarks.speed.measure import in_own_process, seconds_of
from benchmarks.speed.stages import Plain, Wfil
from benchmarks.speed.workload import Workload
from wfil.model.compute import Compute
from wfil.startup import keep_freed_memory

# The classes, and the images in a batch of base training and of a step.
RECIPES = {"Pascal": (21, {"base_batch": 8, "step_batch": 2}), "COCO": (81, {"base_batch": 16, "step_batch": 8})}
THREADS = 8  # A job's default.
WARM_UP, SECONDS = 10, 4  # Iterations, and about how long the timed run takes.


def measure(way, stage, workload, batches):
    """Seconds an iteration, the share of them in which the GPU is busy, and its peak GiB."""
    keep_freed_memory()
    torch.set_num_threads(THREADS)
    torch.backends.cudnn.benchmark = True  # As in a job.
    stages = way(workload, Compute.choose(device="cuda"), **batches)
    train = getattr(stages, stage)()
    train(WARM_UP)
    iterations = round(SECONDS * WARM_UP / seconds_of(lambda: train(WARM_UP)))
    torch.cuda.reset_peak_memory_stats()
    with ThreadPoolExecutor(1) as pool:
        timed, busy = pool.submit(seconds_of, lambda: train(iterations)), []
        time.sleep(1)  # A reading covers up to the second before it.
        while not timed.done():
            busy.append(torch.cuda.utilization() / 100)
            time.sleep(0.1)
    return timed.result() / iterations, fmean(busy), torch.cuda.max_memory_allocated() / 2**30


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=RECIPES)
    parser.add_argument("--stages", nargs="+", choices=("base", "step"), default=("base", "step"))
    options = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, {Compute.choose(device='cuda')}, torch {torch.__version__}")
    print("| recipe | stage | ms an iteration | busy | GiB | plain: ms | busy | GiB | ratio |")
    for recipe in options.recipes:
        classes, batches = RECIPES[recipe]
        with tempfile.TemporaryDirectory() as folder:
            workload = Workload("ResNet-50", classes, "small", False, Path(folder))
            in_own_process(workload.write)
            for stage in options.stages:
                own, plain = (in_own_process(measure, way, stage, workload, batches) for way in (Wfil, Plain))
                cells = (f"{1000 * seconds:.1f} | {busy:.0%} | {gib:.1f}" for seconds, busy, gib in (own, plain))
                print(f"| {recipe} | {stage} | {' | '.join(cells)} | {plain[0] / own[0]:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
