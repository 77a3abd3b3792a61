"""What `cover` says of its map: sentences, the entries of `summary.json`, and the table of cells."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bsmscout.plugin import Findings
from bsmscout_plugins.samplers.archive import CELLS, PlaneCells, cell_table
from bsmscout_plugins.samplers.basins import smallest_basin
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.causes import BOX, FAILED, NAMED, NOTHING, names_of
from bsmscout_plugins.samplers.cover.challenge import Attempts, Challenge
from bsmscout_plugins.samplers.cover.verdict import BLOCKED, BOXED, OPEN, Verdict, judge, spread

if TYPE_CHECKING:
    from bsmscout_plugins.samplers.cover.sampler import Cover

WORDS = {"box": "the box", "unphysical": "unphysical points", "failed": "failed points"}
FAILURES = (
    "Failed points hold an edge or an end, and nothing is known of them. If the model does not exist there, "
    "exclude them with a constraint, or let the calculator call them unphysical."
)
KINDS = "descents", "descents inside empty cells", "sweeps for resonances", "screened points"
WEAK = "judged by failed attempts alone, as the slopes are not usable there"


def findings(runs: Sequence["Cover"]) -> Findings:
    if not any(run.found for run in runs):
        return Findings(
            ["No valid point yet, so no empty area is known to be excluded."], {"cover": []}, unsettled=True
        )
    main = max(runs, key=lambda run: (run.found, int(run.archive.filled.sum())))
    others = [run.archive for run in runs if run is not main]
    verdicts = [
        judge(main.edges, main.growth, layer, others, main.challenge.edges_may_hold)
        for layer in range(main.edges.judged)
    ]
    descents, arrived = (sum(getattr(run.climbs, name) for run in runs) for name in ("descents", "arrived"))
    made, needed = main.challenge.made._replace(descents=descents), main.challenge.to_settle
    lacking = main.challenge.lacking(needed, descents - main.climbs.descents)
    searched = not any(lacking)
    islands = made._asdict() | {"arrived": arrived, "needed": needed.descents}
    islands["smallest_basin"] = smallest_basin(descents) if descents else 1.0
    # A climb on one plane can open a branch that shows on another, so the planes are settled together.
    failures = any((each.causes[:, 0] == FAILED).sum() > settings.FAILED_SHARE * len(each.rim) for each in verdicts)
    settled = searched and not failures and all(verdict.held for verdict in verdicts)
    planes = [_plane(main, layer, verdicts[layer], settled) for layer in range(len(main.context.planes))]
    ranges = _ranges(runs)
    extremes = {name: ranges[name] for name in main.options.extremes if name in ranges}
    limits = [end["limited_by"] for ends in extremes.values() for end in ends.values()]
    failures |= any("failed" in names for names in limits)
    open_ends = len(extremes) < len(set(main.options.extremes)) or not all(limits) or failures

    lines = [f"Cells filled, of {CELLS} x {CELLS} on each plane, and what holds their edge:"] * bool(planes)
    lines += [_plane_line(plane) for plane in planes]
    lines += [_end_line(name, side, end) for name, ends in extremes.items() for side, end in ends.items()]
    lines += _attempt_lines(made, arrived, lacking, main.challenge) + [FAILURES] * failures
    lines.append(
        "The map is settled: every edge is held, unless a region or a way in is narrower than stated above."
        if settled and not open_ends
        else "The map is not settled, so an empty area or a value beyond an open end may be allowed."
    )
    summary = {"cover": planes, "islands": islands, "ranges": ranges} | ({"extremes": extremes} if extremes else {})
    reach = 2 * CELLS if searched else settings.PAINTED
    tables = {"cells": lambda: _table(main, verdicts[: len(planes)], reach)} if planes else {}
    return Findings(lines, summary, unsettled=not settled or open_ends, tables=tables)


def _plane(run: "Cover", layer: int, verdict: Verdict, settled: bool) -> dict[str, Any]:
    counts = np.bincount(verdict.states, minlength=OPEN + 1).tolist()
    first = names_of(verdict.causes[verdict.states == BLOCKED, 0].tolist(), run.quantities.names)
    fitted = run.archive.binning.fitted[run.archive.axes[layer]].any()
    return {
        "plane": list(run.context.planes[layer]),
        # A fitted axis is the search's own, and moves. Such a plane has one count: that of the metrics.
        "cells": None if fitted else int((verdict.points >= 0).sum()),
        "recent_share": round(verdict.recent_share, 4),
        "growing": verdict.recent_share > settings.GROWING,
        "settled": settled,
        "edge": {"blocked": counts[BLOCKED], "box": counts[BOXED], "open": counts[OPEN]},
        "blocked_by": dict(Counter(first).most_common()),
        "evidence": "slopes" if verdict.by_slopes else "trials",
    }


def _plane_line(plane: dict[str, Any]) -> str:
    edge, total = plane["edge"], sum(plane["edge"].values())
    holders = Counter(plane["blocked_by"]) + Counter({"box": edge["box"]})
    named = ", ".join(WORDS.get(name, name) for name, _ in holders.most_common(3)) + " and others" * (len(holders) > 3)
    words = [] if plane["cells"] is None else [f"{plane['cells']:,}"]
    words += [f"still growing ({plane['recent_share']:.1%})"] * plane["growing"]
    words += [f"edge {max(edge['open'] / total, 0.01):.0%} open"] if edge["open"] else []
    words += [f"{'the rest' if edge['open'] else 'edge'} held by {named}"] if holders else []
    words += [WEAK] * (plane["evidence"] == "trials" and bool(holders))
    words += ["no edge"] * (total == 0)
    return f"{', '.join(plane['plane'])}: {'; '.join(words)}"


def _ranges(runs: Sequence["Cover"]) -> dict[str, dict[str, Any]]:
    """For each column, the best ends among the runs. A run that has closed one within the tolerance closes it."""
    ranges: dict[str, dict[str, Any]] = {}
    for end in np.flatnonzero(runs[0].ends.shown).tolist():
        best = max(runs, key=lambda run: run.ends.value[end]).ends
        if best.point[end] < 0:
            continue
        entry = {"value": float(best.value[end] * best.sign[end]), "point": int(best.point[end])}
        why: dict[str, Any] = {"limited_by": [], "evidence": ""}
        for run in runs:
            causes = run.ends.causes(end) if run.challenge.edges_may_hold or run.ends.certain()[end] else []
            apart = abs(best.positions(run.ends.plain)[end] - best.positions(best.plain)[end])
            if causes and (run.ends is best or apart <= settings.TOLERANCE):
                evidence = "slopes" if run.ends.holds[end] or run.ends.certain()[end] else "trials"
                why = {"limited_by": names_of(causes, run.quantities.names), "evidence": evidence}
                why["tolerance"] = run.ends.tolerance(end)
        ranges.setdefault(best.binning.axes[end // 2].name, {})[("low", "high")[end % 2]] = entry | why
    return ranges


def _end_line(name: str, side: str, end: dict[str, Any]) -> str:
    holders = ", ".join(WORDS.get(each, each) for each in end["limited_by"])
    why = f"held by {holders}" if holders else "still open"
    why = "no constraint holds it: the model gives no more within the box" if end["limited_by"] == ["box"] else why
    if end.get("tolerance", 0) > abs(end["value"]) > 0:
        why += f"; the scan cannot tell it from 0, as it resolves only {end['tolerance']:.1g}"
    why += f"; {WEAK}" * (end["evidence"] == "trials")
    return f"{'Lowest' if side == 'low' else 'Highest'} {name}: {end['value']:.5g} at point {end['point']}; {why}"


def _attempt_lines(made: Attempts, arrived: int, lacking: Attempts, challenge: Challenge) -> list[str]:
    """How hard the scan looked for what its climbs cannot see, and what it could have missed."""
    lines = [
        f"{made.descents:,} descents from random starts looked for separate regions, and {arrived:,} became valid."
    ]
    if made.descents:
        lines[0] += f" They could have missed one whose slopes cover under {_percent(made.descents)} of the box."
    if made.screened:
        lines[0] += f" {made.screened:,} random points were screened for smaller ones."
    if len(challenge.climbs.edges.rim) and challenge.edges_may_hold:
        lines.append(f"{made.aimed:,} more descents were kept inside empty cells, and failed.")
        if made.sweeps:
            lines[1] += f" {made.sweeps:,} sweeps along single parameters looked for resonances and blind spots."
            lines[1] += f" They could have missed one that under {_percent(made.sweeps)} of such sweeps meet."
    for goal, more in (("call an edge held", challenge.lacking(challenge.to_hold)), ("settle the map", lacking)):
        if words := " and ".join(f"{count:,} more {kind}" for count, kind in zip(more, KINDS, strict=True) if count):
            return [*lines, f"To {goal}, the scan needs at least {words}."]
    return lines


def _percent(attempts: int) -> str:
    return f"{100 * smallest_basin(attempts):.2g}%"


def _table(run: "Cover", verdicts: Sequence[Verdict], reach: int) -> dict[str, Any]:
    texts, planes = {"": 0}, []
    for layer, verdict in enumerate(verdicts):
        cells = np.flatnonzero(run.edges.exists[layer])
        states, causes = (array[cells] for array in spread(verdict, reach))
        causes = np.where(causes == BOX, NOTHING, causes)
        numbers = np.ravel_multi_index(tuple(causes.T), (causes.max() + 1,) * NAMED)  # far quicker to sort than rows
        _, first, kind = np.unique(numbers, return_index=True, return_inverse=True)
        kinds = causes[first]
        codes = [
            texts.setdefault(", ".join(names_of(each, run.quantities.names)), len(texts)) for each in kinds.tolist()
        ]
        x, y = (np.array(run.archive.binning.edges(axis)) for axis in run.archive.axes[layer])
        sides = *x[:, cells // CELLS], *y[:, cells % CELLS]
        rest = states, np.array(codes)[kind.ravel()], verdict.points[cells], np.full(len(cells), np.nan)
        planes.append(PlaneCells._make([*run.context.planes[layer], *sides, *rest]))
    return cell_table(planes, list(texts))
