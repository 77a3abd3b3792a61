"""Figures in one style, each kept as an image for the page and a PDF file for a paper."""

import base64
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from bsmscout.figures.labels import literal
from bsmscout.figures.style import STYLE, legend_columns, pen

_DPI = 200


@contextmanager
def styled() -> Iterator[None]:
    """Our style, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def canvas(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=_DPI, layout="constrained")


def grid(panels: int) -> tuple[int, int]:
    """Rows and columns."""
    columns = min(panels, 3 if panels in (5, 6, 9) else 4)
    return -(-panels // columns), columns


def legend(figure: Figure, scans: Sequence[str]) -> None:
    """Name the scans above the figure, if there are several."""
    if len(scans) > 1:
        columns = legend_columns(list(map(literal, scans)), 0.75 * figure.get_figwidth())
        lines = [Line2D([], [], **pen(place)) for place in range(len(scans))]
        figure.legend(lines, list(map(literal, scans)), loc="outside upper center", ncols=columns)
        figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(scans) // columns))


@dataclass(frozen=True)
class Picture:
    """A figure as the page shows it."""

    image: str
    """A PNG file in base 64."""
    link: str
    caption: str
    inches: float


class Gallery:
    """A folder of PDF files beside the page."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._taken: set[str] = set()

    def add(self, figure: Figure, name: str, caption: str) -> Picture:
        name = re.sub(r"[^\w-]+", "_", name, flags=re.ASCII)[:120]
        while name.lower() in self._taken:  # some file systems cannot tell mh from mH
            name += "_"
        self._taken.add(name.lower())
        agg = FigureCanvasAgg(figure)
        agg.draw()
        png = io.BytesIO()
        pixels = Image.frombuffer("RGBA", agg.get_width_height(), agg.buffer_rgba())
        pixels.convert("RGB").save(png, "png", compress_level=4)
        figure.set_layout_engine(None)  # the PDF keeps the layout just found
        figure.savefig(self.folder / f"{name}.pdf", metadata={"CreationDate": None})
        link = quote(f"{self.folder.name}/{name}.pdf")
        return Picture(base64.b64encode(png.getvalue()).decode(), link, caption, figure.get_figwidth())
