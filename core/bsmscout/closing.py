"""The closing summary of a scan: what was found and where it is, or what stands in the way."""

import shutil
import sys
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bsmscout.status import NOT_FINITE
from bsmscout.wording import command, counted, duration, reason_lines, state_lines


def closing_summary(folder: Path | None, summary: Mapping[str, Any]) -> str:
    """`folder` is None for several scans together."""
    valid = summary["counts"]["valid"]
    found = f"Found {counted(valid, 'valid point')}" if valid else "Found no valid point"
    lines = [f"{found} in {summary['evaluations']:,} evaluations and {duration(summary['seconds'])}."]
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    lines += [textwrap.fill(line, width, initial_indent="  ", subsequent_indent="    ") for line in _details(summary)]
    if folder is None:
        return "\n".join(lines)
    folder = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    lines.append(f"The points are in {folder / 'points'}")
    if summary["state"] == "out of time":
        lines.append(f"Stopped at the time limit. To go on: {command('resume', folder)}")
    elif summary["state"] == "goal reached":
        lines.append("Stopped at run.stop_after_valid.")
    elif summary["extendable"] and (not valid or summary["unsettled"]):
        lines.append(f"To go on: {command('resume', folder)} --set run.evaluations={4 * summary['budget']}")
    lines.append(f"To see them: {command('report', folder)}")
    return "\n".join(lines)


def _failure_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    yield "the first failures of each kind are in the scan's folder, under failures/"
    reasons, calculators = summary["reasons"]["failed"], tuple(f"{name}: " for name in summary["stage_seconds"])
    lacking = [reason for reason in reasons if reason.endswith(NOT_FINITE)]
    if lacking:
        yield (
            "A point without a value is not excluded. If the model does not exist there, say so: in a formula, write "
            "sqrt(max(m2, 0)) for sqrt(m2) and add the constraint m2 = { min = 0 }; in a function, raise Unphysical."
        )
    if summary["keep"] == "all" and any(each.startswith(calculators) and each not in lacking for each in reasons):
        yield "If a timeout or the machine was at fault, `bsmscout resume --retry-failed` tries them again."


def _details(summary: Mapping[str, Any]) -> Iterator[str]:
    yield from state_lines(summary)
    yield from reason_lines(summary)
    if summary["counts"]["failed"]:
        yield from _failure_lines(summary)
    yield from summary.get("remarks", ())
    yield from summary["findings"]
    if closest := summary["closest"]:
        alone = sorted(((each["sole_rejections"], name) for name, each in summary["constraints"].items()), reverse=True)
        if alone and alone[0][0]:
            yield "the only obstacle: " + ", ".join(f"{name} at {n:,} points" for n, name in alone[:5] if n)
        missed = sorted(closest["violations"].items(), key=lambda item: -item[1])
        more = f", and {len(missed) - 5} more" if len(missed) > 5 else ""
        yield f"the nearest point misses {', '.join(f'{name} by {by:.3g}' for name, by in missed[:5])}{more}"
        yield "Try more evaluations or a wider box, or check these bounds."
