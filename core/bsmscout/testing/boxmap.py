"""The box map contract."""

from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import BoxMap, Floats
from bsmscout.testing.common import leaving_alone


class BoxMapSuite:
    """The tests that every box map must pass. Set `plugin`."""

    plugin: type[BoxMap]
    ranges: Sequence[tuple[float, float]] = ((0.1, 0.7), (3, 1e4), (1e-50, 1e-42), (0, 1), (-0.3, 0.1), (-9, -0.7))
    """Those that the map does not allow are left out."""
    signed = False
    """True if a range gives the size of the values, and the map adds a sign."""

    def _arguments(self) -> tuple[Floats, Floats, Floats]:
        """Coordinates of shape (n, 1), and the ends of the ranges."""
        low, high = np.array(self.ranges, dtype=float).T
        allowed = self.plugin().allows(low, high)
        assert allowed.any(), "it allows none of `ranges`"
        unit = np.sort([*np.linspace(0, 1, 41), 2.0**-53, 1 - 2.0**-53])
        return unit[:, None], low[allowed], high[allowed]

    def test_is_documented(self) -> None:
        assert self.plugin.__doc__, "`bsmscout list` shows the class's docstring"
        assert self.plugin.allows is BoxMap.allows or self.plugin.requirement, "say why it may refuse a range"

    def test_increases_within_the_range(self) -> None:
        unit, low, high = self._arguments()
        with leaving_alone(unit, low, high):
            values = self.plugin().from_unit(unit, low, high)
        assert (np.diff(values, axis=0) >= 0).all()
        sizes = np.abs(values) if self.signed else values
        assert ((sizes >= low) & (sizes <= high)).all(), "clip the values: rounding must not leave the range"

    def test_inverse(self) -> None:
        (unit, low, high), box_map = self._arguments(), self.plugin()
        values = box_map.from_unit(unit, low, high)
        with leaving_alone(values, low, high):
            back = box_map.to_unit(values, low, high)
        np.testing.assert_allclose(back, np.broadcast_to(unit, back.shape), rtol=0, atol=1e-7)

    def test_one_range_serves_many_points(self) -> None:
        (unit, low, high), box_map = self._arguments(), self.plugin()
        each = [box_map.from_unit(unit[:, 0], *map(np.asarray, ends)) for ends in zip(low, high, strict=True)]
        np.testing.assert_allclose(np.transpose(each), box_map.from_unit(unit, low, high), rtol=1e-12)

    def test_values_beyond_the_range_are_outside_the_cube(self) -> None:
        _, low, high = self._arguments()
        beyond = np.array([high + (high - low), (-high if self.signed else low) - (high - low)])
        with np.errstate(all="ignore"):
            unit = self.plugin().to_unit(beyond, low, high)
        assert not ((unit >= 0) & (unit <= 1)).any()
