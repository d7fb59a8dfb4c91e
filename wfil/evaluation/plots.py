"""Figures. They are made without pyplot, so no display and no global state is involved."""

from collections import defaultdict
from collections.abc import Sequence
from io import BytesIO
from statistics import fmean

import matplotlib
from matplotlib.figure import Figure

from wfil.evaluation.tables import HEADLINE, Row, grouped, row_name, scores_at

PLOTS_IN_A_ROW = 4


def png(figure: Figure) -> bytes:
    stream = BytesIO()
    with matplotlib.rc_context({"text.parse_math": False}):
        figure.savefig(stream, format="png", dpi=110)
    return stream.getvalue()


@matplotlib.rc_context({"text.parse_math": False})
def sweep_figure(table: Sequence[Row]) -> Figure:
    figure = Figure((11, 3.8), layout="constrained")
    for axes, score in zip(figure.subplots(1, 3), HEADLINE, strict=True):
        for key, rows in grouped(table, "method", "increment").items():
            values, means = [str(row["value"]) for row in rows], [row[score] or 0 for row in rows]
            spreads = [row[f"{score}_seed_sd"] or 0 for row in rows]
            axes.errorbar(values, means, spreads, marker="o", capsize=3, label=row_name(*key))
        axes.set(title=score.capitalize(), xlabel=table[0]["setting"], ylabel="mIoU (%)")
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(f"Data: {table[0]['data']}. Bars: standard deviation over seeds, where there are several.", size=10)
    return figure


@matplotlib.rc_context({"text.parse_math": False})
def steps_figure(runs: Sequence[Row]) -> Figure:
    """Mean IoUs against the number of novel classes learnt so far."""
    figure = Figure((11, 3.6), layout="constrained")
    for axes, score in zip(figure.subplots(1, 3, sharex=True), HEADLINE, strict=True):
        for key, rows in grouped(runs, "method", "increment").items():
            points = defaultdict(list)
            for step in grouped(rows, "fold", "seed", "step").values():
                if (value := scores_at(step)[score]) is not None:
                    points[sum(row["role"] == "novel" for row in step)].append(value)
            counts = sorted(points)
            axes.plot(counts, [fmean(points[count]) for count in counts], marker="o", label=row_name(*key))
        axes.set(title=score.capitalize(), xlabel="novel classes learnt", ylabel="mIoU (%)")
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


@matplotlib.rc_context({"text.parse_math": False})
def losses_figure(curves: Sequence[Row]) -> Figure:
    """A plot for each title, with a line for each job and a colour for each step."""
    plots = grouped(curves, "title")
    rows = -(-len(plots) // PLOTS_IN_A_ROW)
    figure = Figure((11, 2.5 * rows), layout="constrained")
    for place, ((title,), own) in enumerate(plots.items(), 1):
        axes = figure.add_subplot(rows, PLOTS_IN_A_ROW, place)
        for (step,), jobs in grouped(own, "step").items():
            lines = [axes.plot(job["iteration"], job["loss"], color=f"C{max(step - 1, 0)}", lw=1)[0] for job in jobs]
            lines[0].set_label(f"step {step}")
        if any(curve["step"] > 1 for curve in own):
            axes.legend(fontsize=7, frameon=False, ncols=2)
        axes.set(title=title, xlabel="iteration", ylabel="loss", ylim=(0, None))
        axes.grid(alpha=0.3)
    return figure


def layers_figure(layers: Sequence[Row]) -> Figure:
    """r, Δr and δ of each adapted layer at each step, as means over folds and seeds."""
    figure, steps = Figure((11, 5), layout="constrained"), grouped(layers, "step")
    panels, width = {"rank": "rank r", "rank_change": "change Δr", "scale": "scale δ"}, 0.8 / len(steps)
    for axes, (column, title) in zip(figure.subplots(3, 1, sharex=True), panels.items(), strict=True):
        for (step,), own in steps.items():
            means = [fmean(layer[column] for layer in runs) for runs in grouped(own, "name").values()]
            places = [place - 0.4 + (step - 0.5) * width for place in range(len(means))]
            axes.bar(places, means, width, label=f"step {step}")
        axes.set(ylabel=title, ylim=(0, max(axes.get_ylim()[1], 1.05)))
    names = [name.removeprefix("stages.") for (name,) in grouped(layers, "name")]
    axes.set_xticks(range(len(names)), names, rotation=90, size=7)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
