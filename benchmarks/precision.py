"""How far each precision moves mean IoU: a saved model, scored on a labelled folder.

python -m benchmarks.precision MODEL DATA [PRECISION...]
"""

import sys
from statistics import fmean

import wfil

if __name__ == "__main__":
    _, model_file, data, *precisions = sys.argv
    for precision in precisions or ("fp32", "auto"):
        scores = wfil.load(model_file, precision=precision).evaluate(data)
        print(f"{precision}: mIoU {fmean(scores.values()):.2f}", flush=True)
