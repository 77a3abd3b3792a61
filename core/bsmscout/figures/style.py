"""The look of all figures."""

from typing import Any

from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay apart under every common colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
DASHES = ("-", "--", "-.", ":")
NO_VERDICT = "#c8c8c8"
OPEN = "#D55E00"
"""Marks what the search has not settled."""
COLUMN_WIDTH, PAGE_WIDTH = 3.4, 7.0
"""Inches, as in a two-column journal."""

STYLE: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 10,
    "mathtext.fontset": "stix",
    "axes.linewidth": 0.6,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # or else each drawing measures all ticks to place a title
    "axes.formatter.limits": (-3, 5),
    "lines.linewidth": 1.2,
    "hatch.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "pdf.fonttype": 42,
    "savefig.dpi": 400,
}
"""The report's settings, for `matplotlib.style.use`."""

_LETTER_INCHES, _HANDLE_INCHES = 0.058, 0.32


def pen(place: int) -> dict[str, Any]:
    """The colour and the dashes of the scan at this place."""
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": DASHES[(place + place // len(COLOURS)) % len(DASHES)]}


def legend_columns(labels: list[str], inches: float) -> int:
    """The most columns in which these entries fit into a width."""
    for columns in range(len(labels), 1, -1):
        rows = -(-len(labels) // columns)
        longest = [max(map(len, labels[start : start + rows])) for start in range(0, len(labels), rows)]
        if len(longest) == columns and sum(longest) * _LETTER_INCHES + columns * _HANDLE_INCHES <= inches:
            return columns
    return 1


def legend_above(axes: Axes, title: str | None = None) -> int:
    """Name all that has a label above the axes, where no data is hidden. Returns the number of rows."""
    entries = {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if not entries:
        if title:
            axes.set_title(title)
        return 0
    figure = axes.get_figure()
    assert figure is not None
    columns = legend_columns(list(entries), axes.bbox.width / figure.dpi)
    spacing: dict[str, Any] = {
        "handlelength": 1.1,
        "handletextpad": 0.4,
        "columnspacing": 1.0,
        "labelspacing": 0.25,
        "borderpad": 0,
    }
    place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0.35, "frameon": False}
    axes.legend(list(entries.values()), list(entries), ncols=columns, title=title, **spacing, **place)
    return -(-len(entries) // columns)
