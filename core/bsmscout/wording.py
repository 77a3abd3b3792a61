"""Phrases that the display, the closing summary and `check` share."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: object) -> str:
    """Text from users or their programs, which must not steer the terminal."""
    return _CONTROL.sub("?", str(text))


def command(name: str, folder: object) -> str:
    return f"bsmscout {name} {shlex.quote(str(folder))}"


def duration(seconds: float) -> str:
    for limit, size, unit in (
        (1e-3, 1e-6, "us"),
        (0.1, 1e-3, "ms"),
        (100, 1, "s"),
        (6000, 60, "min"),
        (172800, 3600, "h"),
    ):
        if seconds < limit:
            return f"{seconds / size:.{1 if seconds < 10 * size else 0}f} {unit}"
    return f"{seconds / 86400:,.1f} days"


def status_counts(summary: Mapping[str, Any]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in summary["counts"].items() if count or status == "valid")


def state_lines(summary: Mapping[str, Any]) -> list[str]:
    """The counts, the runs that have succeeded, and the constraints that reject most."""
    lines = [status_counts(summary)]
    if summary.get("runs", 1) > 1:
        lines.append(f"{summary['runs_converged']} of {summary['runs']} runs found a valid point")
    ranked = sorted(summary.get("constraints", {}).items(), key=lambda item: -item[1]["rejections"])[:5]
    if shares := [f"{name} {100 * (1 - each['pass_rate']):.3g}%" for name, each in ranked if each["rejections"]]:
        lines.append(f"rejecting most: {', '.join(shares)}")
    return lines


def reason_lines(summary: Mapping[str, Any], count: int = 3) -> list[str]:
    reasons = summary["reasons"].items()
    return [f"{n:,} {status}: {reason}" for status, each in reasons for reason, n in list(each.items())[:count]]


def assignments(values: Mapping[str, str], most: int = 6) -> str:
    """The first few values, as in "x = 1, y = 2, ..."."""
    return ", ".join([f"{name} = {text}" for name, text in values.items()][:most]) + ", ..." * (len(values) > most)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
