"""Sheets as Markdown and as LaTeX. Whatever a name holds, it stays text."""

import re
from collections.abc import Iterable, Iterator
from itertools import batched

from wfil.evaluation.comparison import Sheet

ROWS_ON_A_PAGE = 42
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "_&%$#{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After \\, they would be taken for its options.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$", "Δ": r"$\Delta$", "\n": " "}
)


def markdown(sheets: Iterable[Sheet]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = []
    for sheet in sheets:
        alignment = ["---"] * sheet.names + ["--:"] * (len(sheet.header) - sheet.names)
        lines += [escaped(sheet.caption), "", line(map(escaped, sheet.header)), line(alignment)]
        lines += [*(line(map(escaped, row)) for row in sheet.rows), ""]
    return "\n".join(lines)


def latex(sheets: Iterable[Sheet]) -> str:
    floats = (line for sheet in sheets for line in _floats(sheet))
    return "\n".join([r"% For \input. It needs \usepackage{booktabs,graphicx}.", *floats])


def _floats(sheet: Sheet) -> Iterator[str]:
    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(LATEX_ESCAPES) for cell in cells) + r" \\"

    for rows in batched(sheet.rows, ROWS_ON_A_PAGE, strict=False):
        yield from (r"\begin{table*}", r"\centering\small", rf"\caption{{{sheet.caption.translate(LATEX_ESCAPES)}}}")
        yield r"\smallskip"
        yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        yield rf"\begin{{tabular}}{{{('l' * sheet.names).ljust(len(sheet.header), 'r')}}}"
        yield from (r"\toprule", line(sheet.header), r"\midrule")
        yield from map(line, rows)
        yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table*}", "")
