"""The suites must fail a plugin that breaks the contract, in the test that is meant to notice."""

import inspect

import numpy as np
import pytest

from bsmscout import testing
from bsmscout.plugin import BoxMap, Constraint, Findings, Options, PointCalculator, StateFields, StreamSampler
from bsmscout_plugins.novelty.hbos import HBOS
from bsmscout_plugins.samplers.random import Random


class Amnesiac(Random):
    def restore(self, state):
        pass


class Superstitious(Random):
    def tell(self, feedback):
        np.random.random()  # noqa: NPY002


class Boastful(Random):
    def findings(self):
        return Findings(sample=lambda: (np.arange(50), np.ones(50)))


class Fidgety(Random):
    def findings(self):
        self.rng.random()
        return Findings()


class Stream(StreamSampler):
    """Random points, tagged by their numbers."""

    saved = StateFields("rng", "asked", "told")

    def __init__(self, options, context):
        super().__init__(options, context)
        self.rng, self.asked, self.told = np.random.default_rng(context.seed), 0, 0

    def ask(self, count):
        self.asked += count
        return self.rng.random((count, self.context.dimension)), np.arange(self.asked - count, self.asked)

    def tell(self, feedback):
        self.told += len(feedback.tag)

    def state(self):
        return self.saved.write(self)

    def restore(self, state):
        self.saved.read(self, state)


class ExpectsOrder(Stream):
    def tell(self, feedback):
        assert feedback.tag[0] == self.told
        super().tell(feedback)


class LosesOpenPoints(Stream):
    def restore(self, state):
        super().restore(state | {"asked": state["told"]})


def test_a_sound_stream_bears_any_order(tmp_path):
    type("Suite", (testing.SamplerSuite,), {"plugin": Stream})().test_told_out_of_order(tmp_path)


class Lopsided(Random):
    def ask(self, runs):
        proposal = super().ask(runs)
        proposal.unit[:, 1] = np.round(proposal.unit[:, 1] * 3) / 3  # halves the share of the first and last value
        return proposal


class ForgetfulDetector(HBOS):
    def restore(self, state):
        pass


class Overshooting(BoxMap):
    def from_unit(self, unit, low, high):
        return low + unit * (high - low)

    def to_unit(self, values, low, high):
        return (values - low) / (high - low)


class Relative(Constraint):
    def violation(self, x):
        return x - x.mean()


class Bare(Options):
    size: int = 1


class Counting(PointCalculator):
    """Its result depends on the points before."""

    options_model, runs_in = Bare, "thread"
    needs, provides = ("x",), ("y",)
    calls = 0

    def evaluate_point(self, point):
        self.calls += 1
        return {"y": point["x"] + self.calls}


COUNTING = {
    "manifest": {"parameters": {"x": {"range": [0, 1]}}, "calculators": {"model": {"use": "counting"}}},
    "plugins": [testing.offering(calculators={"counting": Counting})],
}


FAULTS = [
    (testing.SamplerSuite, {"plugin": Amnesiac}, "test_state_survives_a_checkpoint"),
    (testing.SamplerSuite, {"plugin": Amnesiac}, "test_resumed_scan_equals_the_unbroken_one"),
    (testing.SamplerSuite, {"plugin": Superstitious}, "test_seed_is_the_only_source_of_chance"),
    (testing.SamplerSuite, {"plugin": Boastful}, "test_one_parameter"),
    (testing.SamplerSuite, {"plugin": Fidgety}, "test_state_survives_a_checkpoint"),
    (testing.SamplerSuite, {"plugin": ExpectsOrder}, "test_told_out_of_order"),
    (testing.SamplerSuite, {"plugin": LosesOpenPoints}, "test_told_out_of_order"),
    (testing.SamplerSuite, {"plugin": Lopsided, "evaluations": 2000}, "test_every_kind_of_parameter"),
    (testing.DetectorSuite, {"plugin": ForgetfulDetector}, "test_state_survives_a_checkpoint"),
    (testing.DetectorSuite, {"plugin": ForgetfulDetector}, "test_resumed_scan_equals_the_unbroken_one"),
    (testing.BoxMapSuite, {"plugin": Overshooting}, "test_increases_within_the_range"),
    (testing.ConstraintSuite, {"plugin": Relative, "passing": [0], "failing": [2]}, "test_each_point_stands_alone"),
    (testing.CalculatorSuite, COUNTING, "test_each_point_stands_alone"),
    (testing.CalculatorSuite, COUNTING, "test_a_scan_folder_repeats_it_in_another_order"),
    (testing.CalculatorSuite, COUNTING, "test_is_documented"),
]


def must_fail(test):
    def test_fails(self, request):
        fixtures = [request.getfixturevalue(name) for name in list(inspect.signature(test).parameters)[1:]]
        with pytest.raises(AssertionError):
            test(self, *fixtures)

    return test_fails


for number, (suite, members, name) in enumerate(FAULTS):
    others = {other: None for other in dir(suite) if other.startswith("test_")}
    title = f"TestFault{number}"
    globals()[title] = type(title, (suite,), {**members, **others, name: must_fail(getattr(suite, name))})
