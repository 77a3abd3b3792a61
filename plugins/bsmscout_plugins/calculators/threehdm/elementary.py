"""Logarithm, arctangent, sine and cosine as plain arithmetic, good to a few units in the last place.

A call into the C library would keep a loop from being vectorised, and make the kernel several times slower.
"""

import functools
import math

import numpy as np

from bsmscout_plugins.subroutines import subroutine

inlined = functools.partial(subroutine, forceinline=True)
"""For a formula on single numbers."""

_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LN2 = math.log(2)
_TAN_1, _TAN_2, _TAN_3 = (math.tan(k * math.pi / 16) for k in (1, 2, 3))
_HALF_PI_HEAD = 1.5707963267341256  # 33 bits of pi/2, so that its multiples are exact
_HALF_PI_TAIL = 6.077100506506192e-11
_LARGEST_ANGLE = 1e6


@inlined
def atanh_excess(z: float) -> float:
    """atanh(x)/x - 1 at z = x^2, and so atan(x)/x - 1 at z = -x^2, for |z| < 0.04."""
    z2 = z * z
    odd = 1 / 3 + z2 * (1 / 7 + z2 * (1 / 11 + z2 * (1 / 15 + z2 * (1 / 19 + z2 * (1 / 23)))))
    even = 1 / 5 + z2 * (1 / 9 + z2 * (1 / 13 + z2 * (1 / 17 + z2 * (1 / 21))))
    return z * odd + z2 * even


@inlined
def log(x: float) -> float:
    """NaN unless x is positive, normal and finite."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = float(np.int64(bits - (exponent << 52)).view(np.float64))
    s = (mantissa - 1) / (mantissa + 1)
    value = float(np.int32(exponent)) * _LN2 + (2 * s + 2 * s * atanh_excess(s * s))
    return value if (x > 2.3e-308) & (x < math.inf) else math.nan


@inlined
def atan2(y: float, x: float) -> float:
    """For y >= 0, and not both zero."""
    steep = y > abs(x)
    small, large = (abs(x), y) if steep else (y, abs(x))
    nearest = 2.0 if small > _TAN_3 * large else 1.0 if small > _TAN_1 * large else 0.0  # multiple of pi/8
    slope = 1.0 if nearest == 2 else _TAN_2 * nearest
    t = (small - slope * large) / (large + slope * small)
    angle = nearest * (math.pi / 8) + (t + t * atanh_excess(-t * t))
    angle = math.pi / 2 - angle if steep else angle
    return math.pi - angle if x < 0 else angle


@inlined
def sincos(x: float) -> tuple[float, float]:
    """NaN beyond a million radians."""
    quarters = np.rint(x * (2 / math.pi)) if abs(x) < _LARGEST_ANGLE else math.nan
    r = (x - quarters * _HALF_PI_HEAD) - quarters * _HALF_PI_TAIL
    z = -r * r
    s = 1 / 362880 + z * (1 / 39916800 + z * (1 / 6227020800 + z * (1 / 1307674368000)))
    s = r + r * z * (1 / 6 + z * (1 / 120 + z * (1 / 5040 + z * s)))
    c = 1 / 3628800 + z * (1 / 479001600 + z * (1 / 87178291200 + z * (1 / 20922789888000)))
    c = 1 + z * (1 / 2 + z * (1 / 24 + z * (1 / 720 + z * (1 / 40320 + z * c))))
    quadrant = quarters - 4 * np.floor(quarters / 4)
    s, c = (c, -s) if (quadrant == 1) | (quadrant == 3) else (s, c)
    return (-s, -c) if quadrant >= 2 else (s, c)


@inlined
def positive(x: float) -> float:
    """max(x, 0), but NaN stays NaN."""
    return 0.0 if x < 0 else x
