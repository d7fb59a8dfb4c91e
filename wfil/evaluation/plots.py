"""Figures. They are made without pyplot, so no display and no global state is involved."""

from collections.abc import Sequence
from io import BytesIO

import matplotlib
from matplotlib.figure import Figure

from wfil.evaluation.tables import HEADLINE, Row, grouped


def png(figure: Figure) -> bytes:
    stream = BytesIO()
    with matplotlib.rc_context({"text.parse_math": False}):
        figure.savefig(stream, format="png", dpi=110)
    return stream.getvalue()


def row_name(method: str, increment: int | str) -> str:
    return method if increment == "all" else f"{method}, {increment} a step"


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
