"""The options of `profile`, and the maps that they ask for."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from bsmscout.plugin import Column, InputError, OptionError, Options, SamplerContext


class ProfileOptions(Options):
    """What to map, how finely, and how long to look for a better minimum."""

    planes: list[tuple[Column, Column]] | None = None
    """The pairs of columns to make contours for. By default those of the report. An empty list makes none."""
    columns: Annotated[list[Column], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] | None = None
    """The columns to give intervals for. By default those of the planes."""
    n_sigma: float = Field(2.0, ge=2, le=5)
    """The maps reach out to the contour of so many standard deviations."""
    resolution: int = Field(32, ge=8, le=200)
    """The fewest nodes across the region on each axis of a plane, if the budget allows it. Curves have half as many."""
    smallest_basin: float = Field(0.003, ge=1e-6, le=0.1)
    """The fit has converged only when the search would have found a minimum that attracts this share of the box,
    with 95% certainty. That takes about 3 / smallest_basin descents from random points."""
    stop_when_converged: bool = False
    """If false, the rest of the budget goes into the search for other minima."""


def mapped_columns(options: ProfileOptions, context: SamplerContext) -> list[tuple[str, ...]]:
    """The column of each curve, and then the two columns of each plane. Raises `OptionError`."""
    if not context.terms:
        raise OptionError("use", "'profile' needs a [likelihood]", "Add one, or use 'cover' for hard bounds alone.")
    planes = [] if options.planes == [] else list(context.planes)
    if twice := [x for x, y in planes if x == y]:
        raise OptionError("planes", f"a plane needs two different columns, found {twice[0]} twice")
    curves, in_planes = options.columns, [name for plane in planes for name in plane]
    if curves is None:
        curves = in_planes or list(context.parameters)
    for name in (*curves, *in_planes):
        try:
            context.axes[name].require_coordinates()
        except InputError as error:
            raise OptionError("planes" if name in in_planes else "columns", str(error)) from None
    return [*((name,) for name in dict.fromkeys(curves)), *planes]
