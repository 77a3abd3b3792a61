"""Finding columns by name."""

from collections.abc import Iterable

from bsmscout.errors import InputError, suggest


def folded(name: str) -> str:
    return "".join(name.split()).casefold()


def find_columns(
    present: Iterable[str], wanted: Iterable[str], source: object, required: bool = True
) -> dict[str, str]:
    """For each wanted name, the table's own: the same, or else the only one that differs just in case or spaces.

    Physics tells `mh` from `mH`, so pass in `wanted` every name that has a meaning: a column that is exactly one of
    them never stands in for another. Names with no column are an error if `required`, and are otherwise left out.
    """
    names, asked = list(present), list(dict.fromkeys(wanted))
    absent = [name for name in asked if name not in names]
    spare = [name for name in names if name not in asked]
    found = {}
    for name in asked:
        like = [own for own in names if own == name] or [own for own in spare if folded(own) == folded(name)]
        rivals = [other for other in absent if folded(other) == folded(name)] if name in absent else []
        if len(like) > 1:
            raise InputError(f"{source}: the columns {_listed(like)} could each be {name!r}. Rename all but one")
        if like and len(rivals) > 1:
            raise InputError(f"{source}: the column {like[0]!r} could be any of {_listed(rivals)}. Spell it exactly")
        if like:
            found[name] = like[0]
    if required and (missing := [name for name in asked if name not in found]):
        headless = bool(names) and names == [str(place + 1) for place in range(len(names))]
        advice = (
            f"No line above the numbers names all {len(names)} columns, so they are called 1, 2, ... "
            f"Add a header, or give `eval` the places, as in --column {missing[0]}=1"
            if headless
            else suggest(missing[0], [repr(name)[1:-1] for name in spare or names])
        )
        raise InputError(f"{source}: there is no column {_listed(missing)}. {advice}")
    return found


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
