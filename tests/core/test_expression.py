import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bsmscout import InputError
from bsmscout.expression import Expression, constant


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2^2", -4),
        ("2**3^2", 512),
        ("2^-1", 0.5),
        ("1 - 2 - 3", -4),
        ("12 / 3 / 2", 2),
        ("1_000 + .5e1", 1005),
        ("\N{MINUS SIGN}pi/2", -math.pi / 2),
        ("1 < 2 < 2", 0),
        ("1 < 2 <= 2 and not 3 == 4", 1),
        ("0 and 0 or 1", 1),
        ("clip(5, 0, min(3, 2, 4))", 2),
        ("where(2 > 1, 7, sqrt(-1))", 7),
        ("atan2(1, -1)", 0.75 * math.pi),
    ],
)
def test_values(text, value):
    assert constant(text) == pytest.approx(value)


arithmetic = st.recursive(
    st.sampled_from(["x", "y", "2.5", "3.0", "0.125"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*"), inner),
        st.builds("({})".format, inner),
        st.builds("-{}".format, inner),
        st.builds("max({}, {}) / 7.0".format, inner, inner),
        st.builds("abs({})".format, inner),
    ),
    max_leaves=12,
)


@given(arithmetic, st.floats(-10, 10), st.floats(-10, 10))
def test_arithmetic_agrees_with_python(text, x, y):
    assert Expression(text)({"x": x, "y": y}) == eval(text, {"x": x, "y": y})


@pytest.mark.parametrize(
    "text", ["x < 1", "x != 1", "not x", "x or 1", "min(x, 1)", "max(1, x)", "x^0", "where(x, 1, 2)", "clip(0, x, 1)"]
)
def test_a_missing_value_stays_missing(text):
    assert np.isnan(Expression(text)({"x": np.array([np.nan])})).all()


def test_python_keywords_and_e_are_ordinary_names():
    assert Expression("lambda * e + gamma + if").names == ("lambda", "e", "gamma", "if")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "unknown function"),
        ("x.real", "unexpected '.'"),
        ("x[0]", "unexpected '\\['"),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("2 x", "operator"),
        ("x < 'big'", "only be compared"),
        ("x == 'big", "closing quote"),
        ("nothing(x)", "hypot, min, max, clip, where"),
        ("x > 1,5", "decimal point"),
        ("(x", "missing at the end"),
        ("min(x)", "2 or more"),
        ("(" * 100 + "x" + ")" * 100, "nesting"),
        ("-" * 5000 + "x", "nesting"),
        ("x+" * 20000 + "x", "at most"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        Expression(text)


def test_long_and_deep_expressions_within_the_limits_work():
    assert constant("1+" * 5000 + "1") == 5001
    assert constant("abs(" * 40 + "1" + ")" * 40) == 1


@given(st.text("xy1.e()+-*/^<>=!, andornotmi\n²", max_size=30))
def test_any_text_is_a_value_or_a_clear_refusal(text):
    try:
        expression = Expression(text)
    except InputError as error:
        assert str(error)
    else:
        assert np.shape(expression(dict.fromkeys(expression.names, np.ones(2)))) in ((), (2,))
