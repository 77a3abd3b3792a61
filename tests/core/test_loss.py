"""The loss that the core offers to samplers, and the helper for their saved state."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsmscout
from bsmscout.errors import ScanError
from bsmscout.plugin import Feedback, Loss, StateFields, Status
from bsmscout.store.packing import pack, unpack

POINTS = st.tuples(st.integers(0, 20), st.floats(1e-300, 1e300))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(POINTS, POINTS)
def test_encoding_orders_by_stages_and_then_by_loss(first, second):
    skipped, loss = map(np.array, zip(*sorted([first, second]), strict=True))
    distance = Loss.encode(loss, skipped)
    assert 1 < distance[0] <= distance[1]
    again, stages = Loss.decode(distance)
    assert again == pytest.approx(loss, rel=1e-10, abs=0)
    assert list(stages) == list(skipped)


@pytest.mark.parametrize(("aggregate", "expected"), [("sum", 2 * math.log(3) + math.log(5)), ("max", 2 * math.log(3))])
def test_distance_heeds_weights_units_and_status(aggregate, expected):
    violations = np.array([[0, 20, 20, np.nan], [0, 4, np.nan, np.nan]])
    status = np.array([Status.VALID, Status.EXCLUDED, Status.EXCLUDED, Status.FAILED], dtype=np.int8)
    rows, score = np.arange(4), np.array([0, 1, 2, np.inf])
    feedback = Feedback(np.zeros((4, 1)), rows, rows, status, score, violations, np.array([0, 0, 1, 0]), {}, {})
    distance = Loss(np.array([2.0, 1.0]), "log1p", aggregate).distance(feedback, units=np.array([10.0, 0.0]))
    loss, skipped = Loss.decode(distance)
    assert list(loss) == pytest.approx([0, expected, 2 * math.log(3), np.inf])
    assert list(skipped) == [0, 0, 1, np.inf]


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_reason_does_not_depend_on_units(unit):
    manifest = {
        "parameters": {"x": {"range": [0, 1]}, "y": {"range": [0, 1]}},
        "constraints": {"x": {"max": 0.5}, "light": {"on": f"{unit} * y", "max": unit / 2}},
    }
    found = bsmscout.evaluate(manifest, pd.DataFrame({"x": [0.1, 0.9, 0.1, 0.9], "y": [0.1, 0.1, 0.9, 0.9]}))
    assert list(found.reason) == ["", "x", "light", "x"]


class Part:
    fields = StateFields("rng", step="sigma")

    def __init__(self, seed):
        self.rng, self.sigma = np.random.default_rng(seed), np.full(2, seed)

    def state(self):
        return self.fields.write(self)

    def restore(self, state):
        self.fields.read(self, state)


class Whole:
    def __init__(self, seed):
        self.part = Part(seed)


def test_state_fields_restore_generators_and_parts():
    fields, first, second = StateFields("part"), Whole(1), Whole(2)
    state = unpack(pack(fields.write(first, count=3)))
    assert state["part"].keys() == {"rng", "step"}
    assert fields.read(second, state, "count") == [3]
    assert second.part.rng.random() == first.part.rng.random()
    assert list(second.part.sigma) == [1, 1]


def test_state_fields_refuse_a_missing_or_unknown_field():
    state = Part(1).state()
    with pytest.raises(ScanError, match="Part lacks 'step'"):
        Part(2).restore({"rng": state["rng"]})
    with pytest.raises(ScanError, match="unknown field 'mean'"):
        Part(2).restore(state | {"mean": 1})
