"""Random scans that are given the exact verdicts, fit or posterior of a sampler, as its files would hold them."""

import html
import json
import re

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bsmscout
from bsmscout.store.parquet import write_parquet

SQUARE = {"x": {"range": [-1, 1], "label": "$x$"}, "y": {"range": [-1, 1], "label": "$y$", "unit": "GeV"}}
WIDTHS = np.array([0.1, 0.05])


def scan(folder, evaluations=4000, seed=1, **tables):
    run = {"evaluations": evaluations, "seed": seed}
    return bsmscout.run({"parameters": SQUARE, "sampler": {"use": "random"}, "run": run, **tables}, folder, quiet=True)


def amended(result, cells=None, sample=None, **summary):
    (result.folder / "summary.json").write_text(json.dumps(result.summary | {"unbiased": False} | summary))
    for name, table in (("cells", cells), ("sample", sample)):
        if table is not None:
            columns = {
                key: each.to_numpy() if each.dtype.kind in "if" else each.factorize() for key, each in table.items()
            }
            write_parquet(result.folder / f"{name}.parquet", columns)
    return bsmscout.load(result.folder)


def grid(side, reach):
    edges = np.linspace(-reach, reach, side + 1)
    i, j = np.indices((side, side)).reshape(2, -1)
    ends = {"x_low": edges[i], "x_high": edges[i + 1], "y_low": edges[j], "y_high": edges[j + 1]}
    cells = pd.DataFrame(
        {"x": "x", "y": "y", **ends, "state": "allowed", "blocked_by": "", "point": -1, "chi2": np.nan}
    )
    return cells, (cells.x_low + cells.x_high) / 2, (cells.y_low + cells.y_high) / 2


def exclusion(folder):
    """A ring, of which the search has missed the part above y = 0.5. It has no verdict there."""
    constraints = {"inner": {"on": "hypot(x, y)", "min": 0.3}, "outer": {"on": "hypot(x, y)", "max": 0.8}}
    result = scan(folder, constraints=constraints | {"missed": {"on": "y", "max": 0.5}})
    cells, x, y = grid(100, 1)
    cells.loc[np.hypot(x, y) < 0.3, ["state", "blocked_by"]] = "blocked", "inner, outer"
    cells.loc[np.hypot(x, y) > 0.8, ["state", "blocked_by"]] = "blocked", "outer"
    cells.loc[(y > 0.5) & (cells.state == "allowed"), "state"] = "open"
    valid = result.points(status="valid")
    ends = {"low": (valid.y.idxmin(), ["outer"]), "high": (valid.y.idxmax(), [])}
    ends = {
        end: {"value": valid.y[row], "point": int(valid.point[row]), "limited_by": by}
        for end, (row, by) in ends.items()
    }
    return amended(result, cells, extremes={"y": ends}, unsettled=True)


def gaussian(folder, evaluations=20_000, seed=1):
    terms = {name: {"value": 0, "error": width} for name, width in zip("xy", WIDTHS, strict=True)}
    return scan(folder, evaluations, seed, likelihood=terms)


def fit(folder):
    """The cells to the right of x = 0.15 have not converged."""
    result = gaussian(folder)
    best = result.points().sort_values("chi2_total").iloc[0]
    cells, x, y = grid(80, 0.4)
    cells["chi2"] = (x / WIDTHS[0]) ** 2 + (y / WIDTHS[1]) ** 2 + best.chi2_total
    cells.loc[x > 0.15, "state"] = "open"
    along = np.linspace(-0.4, 0.4, 81)
    curve = cells[:81].assign(y="", x_low=along, x_high=along, chi2=(along / WIDTHS[0]) ** 2 + best.chi2_total)
    found = {
        "chi2_min": best.chi2_total,
        "point": int(best.point),
        "values": {"x": best.x, "y": best.y},
        "pulls": {"x": best.x / WIDTHS[0], "y": best.y / WIDTHS[1]},
        "terms": {"x": best.chi2_x, "y": best.chi2_y},
        "intervals": {"x": {"68": [[-0.1, 0.1]], "95": [[-0.2, 0.2]]}},
        "limited_by": {"x": {"68": [["", ""]], "95": [["", "open"]]}},
        "on_bound": [],
        "converged": False,
    }
    return amended(result, pd.concat([cells, curve.assign(state=np.where(along > 0.15, "open", "allowed"))]), fit=found)


def posterior(folder, evaluations=60_000, seed=1):
    """Importance sampling from the box."""
    result = gaussian(folder, evaluations, seed)
    points = result.points(["point", "chi2_total"])
    weight = np.exp(-points.chi2_total / 2)
    sample = points.assign(weight=weight)[["point", "weight"]][weight > 1e-9]
    error = weight.std() / weight.mean() / len(weight) ** 0.5
    return amended(result, sample=sample, log_evidence=np.log(weight.mean()), log_evidence_error=error)


def axes():
    return Figure((3.4, 3), layout="constrained").add_subplot()


def covers(axes, label, points):
    """Which of the points lie in the filled area with this label, with its holes left out."""
    (patch,) = (patch for patch in axes.patches if patch.get_label() == label)
    loops = patch.get_path().to_polygons()
    return np.sum([type(patch.get_path())(loop).contains_points(points) for loop in loops], axis=0) % 2 == 1


def words(page):
    """The text of a page, with a space between the cells of a table."""
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page.read_text().replace("<td", " <td"))).split())
