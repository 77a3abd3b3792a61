"""One HTML page about one or several scans, and its figures as PDF files. See docs/report.md."""

import os
from collections.abc import Sequence
from pathlib import Path

from bsmscout.errors import InputError
from bsmscout.figures.colouring import colouring
from bsmscout.figures.plot import PLANE_KINDS, check_kind
from bsmscout.manifest.planes import as_plane
from bsmscout.reader import Scan
from bsmscout.report.contents import Contents
from bsmscout.report.gallery import Gallery
from bsmscout.report.page import render
from bsmscout.store.protection import protect_scan

__all__ = ["write"]

Place = str | os.PathLike[str]


def write(
    folders: Place | Sequence[Place],
    out: Place | None = None,
    *,
    colour: str | None = None,
    planes: Sequence[Sequence[str]] = (),
    tables: Place | Sequence[Place] = (),
    where: str | None = None,
    kind: str | None = None,
) -> Path:
    """Write the page, by default report.html in the only scan's folder or else ./comparison.html, and give its path.

    `planes` replaces the manifest's. `colour`, `where` and `kind` are those of `Result.plot`. `tables` holds one table
    from `bsmscout eval` for each scan, whose columns can be the colour too. The PDF files go into a folder beside the
    page, as report-figures/ for report.html.
    """
    given = [folders] if isinstance(folders, str | os.PathLike) else folders
    scans = [(each if isinstance(each, Scan) else Scan(each)).select(where) for each in given]
    joined = [Path(table) for table in ([tables] if isinstance(tables, str | os.PathLike) else tables)]
    paths = [path for scan in scans for path in scan.folders]
    page = Path(out or (Path(scans[0].name, "report.html") if len(paths) == 1 else "comparison.html"))
    if not out and isinstance(given[0], Scan) and len(paths) == 1:
        page = paths[0] / page.name  # the working directory may have changed since it was opened
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"{page}: the report needs the name of a file that ends in .html")
    for path in paths:
        protect_scan(path, page)
    if joined and (colour is None or len(joined) != len(scans)):
        raise InputError("give one table for each scan, and a column to colour by, such as status")
    check_kind(kind, PLANE_KINDS, colour is not None)

    study = Contents(scans, list(map(as_plane, planes)))
    colours = None if colour is None else colouring(study, colour, joined)
    gallery = Gallery(page.with_name(f"{page.stem}-figures"))
    try:
        gallery.folder.mkdir(parents=True, exist_ok=True)
        page.write_text(render(study, gallery, colours, kind), encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write the report: {error}. Choose another --out") from error
    return page
