"""`bsmscout check`."""

from bsmscout.cli.terminal import Manifest, Sets, Workers, calculating, say
from bsmscout.wording import counted, duration, reason_lines, state_lines


def check(manifest: Manifest, settings: Sets = None, workers: Workers = None) -> None:
    """Report every mistake, find the programs, try a few points, and estimate time and disk."""
    with calculating():
        from bsmscout import trial

        found = trial.check(manifest, set=settings or (), workers=workers)
    counts, *rejecting = state_lines({**found.trial, "runs": 1})
    size = f"{found.disk_bytes / 1e9:,.1f} GB" if found.disk_bytes > 1e9 else f"{found.disk_bytes / 1e6:,.1f} MB"
    lines = [
        f"{manifest} has no mistakes.",
        f"  free parameters: {len(found.parameters)}; constraints: {found.constraints}; sampler: {found.sampler}",
        *([f"  likelihood terms: {len(found.terms)}"] if found.terms else []),
        f"  calculators, in order: {', '.join(found.stages) or 'none'}",
        *(f"  {name}: {version}" for name, version in found.versions.items()),
        f"Tried {found.trial['evaluations']:,} random points: {counts}.",
        *(f"  {line}" for line in (*rejecting, *reason_lines(found.trial))),
        *(f"  {name} takes {duration(seconds)} per point" for name, seconds in found.seconds_per_point.items()),
        f"Estimate for {found.evaluations:,} evaluations:",
        f"  time: {duration(found.seconds)} in the calculators, on {counted(found.workers, 'worker')}",
        f"  disk: {size}" + (" at most, as only valid points are kept" if found.keep == "valid" else ""),
        *found.advice,
    ]
    say("\n".join(lines))
