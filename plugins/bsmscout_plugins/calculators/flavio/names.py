"""Checking a manifest's names against flavio's own, before the first point."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from bsmscout.plugin import OptionError, suggest

from .options import FlavioOptions, Observable

_LISTED = 12
"""The most names that one message offers."""


def _listing(items: Sequence[object]) -> str:
    return ", ".join(f'"{item}"' for item in items[:_LISTED]) + ", ..." * (len(items) > _LISTED)


def _name(observable: Observable) -> str:
    return observable if isinstance(observable, str) else str(observable[0])


def check_coefficients(options: FlavioOptions, bases: Mapping[tuple[str, str], Sequence[str]]) -> None:
    if not (own := [basis for eft, basis in bases if eft == options.eft]):
        theories = sorted({eft for eft, _ in bases})
        raise OptionError("eft", f"there is no effective theory '{options.eft}'", f"Choose from {_listing(theories)}")
    if options.basis not in own:
        raise OptionError("basis", f"{options.eft} has no basis '{options.basis}'", f"Choose from {_listing(own)}")
    known = bases[options.eft, options.basis]
    for name in options.coefficients:
        if name not in known:
            cause = f"the basis {options.basis} of {options.eft} has no such coefficient"
            raise OptionError(f"coefficients.{name}", cause, suggest(name, known))


def check_observables(options: FlavioOptions, arguments: Mapping[str, Sequence[str]]) -> None:
    for column, observable in options.wanted().items():
        name, count = _name(observable), 0 if isinstance(observable, str) else len(observable) - 1
        if name not in arguments:
            raise OptionError(f"observables.{column}", f"flavio has no observable '{name}'", suggest(name, arguments))
        if count != len(wanted := arguments[name]):
            form = f'["{name}", {", ".join(wanted)}]' if wanted else f'"{name}"'
            raise OptionError(f"observables.{column}", f"{name} takes {len(wanted)} arguments", f"Write {form}")


def check_measurements(
    options: FlavioOptions, measured: Mapping[str, Sequence[Observable]], arguments: Mapping[str, Sequence[str]]
) -> None:
    """Each measurement must count, each observable must be measured, and no events may count twice."""
    wanted = options.wanted()
    for name in options.measurements:
        if name not in measured:
            raise OptionError("measurements", f"flavio has no measurement '{name}'", suggest(name, measured))
    for column, observable in wanted.items():
        if not any(observable in measured[name] for name in options.measurements):
            cause = f"none of `measurements` has {observable!r}"
            raise OptionError(f"observables.{column}", cause, _where_measured(observable, measured))
    for name in options.measurements:
        if not (used := [each for each in wanted.values() if each in measured[name]]):
            raise OptionError("measurements", f"'{name}' has none of the observables", "Remove it")
        bins = [each for each in used if list(arguments[_name(each)]) == ["q2min", "q2max"]]
        for first, second in combinations(bins, 2):
            if first[0] == second[0] and max(first[1], second[1]) < min(first[2], second[2]):
                cause = f"the bins {first!r} and {second!r} of '{name}' overlap, so their events would count twice"
                raise OptionError("observables", cause, "Remove one")


def _where_measured(observable: Observable, measured: Mapping[str, Sequence[Observable]]) -> str:
    if offered := [name for name, observables in measured.items() if observable in observables]:
        return f"Add one of {_listing(offered)}"
    others = (each for observables in measured.values() for each in observables if not isinstance(each, str))
    if bins := [list(more) for name, *more in dict.fromkeys(others) if name == _name(observable)]:
        return f"It is measured at {', '.join(map(str, bins[:_LISTED]))}"
    return "flavio has no measurement of it. Predict it with a second calculator that has no `measurements`"
