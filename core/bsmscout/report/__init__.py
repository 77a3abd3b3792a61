"""One HTML page about one or several scans, and its figures as PDF files. See docs/report.md."""

import os
from collections.abc import Sequence
from pathlib import Path

from bsmscout.errors import InputError
from bsmscout.report.colouring import colouring
from bsmscout.report.gallery import Gallery
from bsmscout.report.page import render
from bsmscout.report.study import Study
from bsmscout.result import Result
from bsmscout.store.protection import protect_scan

__all__ = ["write"]

Place = str | os.PathLike[str]


def write(
    folders: Place | Result | Sequence[Place | Result],
    out: Place | None = None,
    *,
    colour: str | None = None,
    planes: Sequence[Sequence[str]] = (),
    tables: Place | Sequence[Place] = (),
) -> Path:
    """Write the page, by default report.html in the only scan's folder or else ./comparison.html, and give its path.

    `planes` replaces the manifest's. `colour` names a column of the scans or of `tables`, which holds one table from
    `bsmscout eval` for each scan. The PDF files go into a folder beside the page, as report-figures/ for report.html.
    """
    scans = [folders] if isinstance(folders, str | os.PathLike | Result) else folders
    results = [scan if isinstance(scan, Result) else Result(scan) for scan in scans]
    joined = [Path(table) for table in ([tables] if isinstance(tables, str | os.PathLike) else tables)]
    page = Path(out or (results[0].folder / "report.html" if len(results) == 1 else "comparison.html"))
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"{page}: the report needs the name of a file that ends in .html")
    for result in results:
        protect_scan(result.folder, page)
    if joined and (colour is None or len(joined) != len(results)):
        raise InputError("give one table for each scan, and a column to colour by, such as status")
    for plane in planes:
        if isinstance(plane, str) or len(plane) != 2:
            raise InputError(f"a plane is two columns, such as mC1,mC2; found {plane!r}")

    study = Study(results, [(x, y) for x, y in planes])
    colours = None if colour is None else colouring(study, colour, joined)
    gallery = Gallery(page.with_name(f"{page.stem}-figures"))
    try:
        gallery.folder.mkdir(parents=True, exist_ok=True)
        page.write_text(render(study, gallery, colours), encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"cannot write the report: {error}. Choose another --out") from error
    return page
