"""The local solver, against answers that are known or that SciPy gives."""

import numpy as np
import pytest
from scipy.optimize import nnls

from bsmscout.plugin import Bound, Feedback, Interval, SamplerContext
from bsmscout.store.packing import pack, unpack
from bsmscout_plugins.samplers.solver import Ending, Quantities, Solver
from bsmscout_plugins.samplers.solver.projection import project, workspace

UNUSED = np.inf


class Bench:
    """Drives a solver on a function from points to columns. Results come back late and in any order."""

    def __init__(self, function, dimension, limits, residuals=(), count=4, **context):
        bounds = []
        for name, (low, high) in limits.items():
            bounds.append(Bound(name, (name,), Interval(None)))
            bounds[-1].constraint.low, bounds[-1].constraint.high = low, high
        names = tuple(f"x{j}" for j in range(dimension))
        self.context = SamplerContext(names, np.array([100]), np.random.SeedSequence(1), bounds=bounds, **context)
        self.function, self.residuals, self.rng = function, residuals, np.random.default_rng(1)
        self.quantities = Quantities(self.context, len(residuals))
        self.solver, self.ids, self.points = Solver(self.context, self.quantities, count), np.arange(count), []
        self.solver.start(self.ids, self.rng.random((count, dimension)), 0.3, 500, tolerance=1e-3)

    def read(self, unit):
        columns, zeros = self.function(unit), np.zeros(len(unit), dtype=int)
        violations = np.array([b.constraint.violation(columns[b.name]) for b in self.context.bounds])
        status = (violations > 0).any(axis=0).astype(np.int8)
        feedback = Feedback(unit, zeros, zeros, status, 1.0 * status, violations, zeros, columns, {})
        return self.quantities.read(feedback, *(columns[name][None] for name in self.residuals))

    def run(self, reload=False):
        unit, tags = np.zeros((0, self.context.dimension)), np.zeros(0, dtype=int)
        while len(self.solver.ended()) < len(self.ids):
            unit, tags = (np.concatenate(pair) for pair in zip((unit, tags), self.solver.ask(7), strict=True))
            if reload:
                saved, self.solver = pack(self.solver.state()), Solver(self.context, self.quantities, len(self.ids))
                self.solver.restore(unpack(saved))
            order = self.rng.permutation(len(tags))
            told, left = order[:5], order[5:]
            self.points.append(unit[told])
            self.solver.tell(tags[told], self.read(unit[told]))
            unit, tags = unit[left], tags[left]
        return self.solver.info["ending"], self.solver.instances.unit

    def aim(self, low, high, **info):
        self.solver.aim(self.ids, np.tile([~0, ~1], (len(self.ids), 1)), np.array(low), np.array(high), **info)


def ball(unit):
    return {"r": np.linalg.norm(unit - 0.4, axis=1), "far": unit[:, 2]}


@pytest.mark.parametrize(("count", "dimension", "guessed"), [(9, 5, 0), (40, 8, 0), (60, 16, 16)])
def test_a_step_is_the_nearest_point_that_meets_its_conditions(count, dimension, guessed):
    """With many nearly parallel conditions, a careless method goes round in circles."""
    for rng in map(np.random.default_rng, range(6)):
        normals = rng.normal(size=(count, dimension)) * np.geomspace(1, 0.01, dimension)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        needs, step = normals @ rng.normal(size=dimension) - 0.01 * rng.random(count), np.zeros(dimension)
        active, work = workspace(dimension, min(count, 48))
        active[:guessed] = range(guessed)
        project(step, normals, needs, np.full(count, 1e-13), count, 0, active, guessed, work)
        # Lawson and Hanson, Solving Least Squares Problems, chapter 23: least distance by non-negative least squares.
        matrix, target = np.vstack([normals.T, needs]), np.eye(dimension + 1)[-1]
        rest = matrix @ nnls(matrix, target)[0] - target
        assert step == pytest.approx(-rest[:-1] / rest[-1], abs=1e-6)


def test_a_climb_ends_on_the_edge_and_names_the_bound_that_holds_it():
    bench = Bench(ball, 4, {"far": (-np.inf, 0.9), "r": (-np.inf, 0.1)})
    assert (bench.run()[0] == Ending.REACHED).all()
    bench.aim([0.9, -UNUSED], [1.0, UNUSED], tolerance=1e-3, allowance=500)
    endings, unit = bench.run()
    assert (endings == Ending.HELD).all() and unit[:, 0] == pytest.approx(0.5, abs=1e-3)
    assert (bench.solver.instances.forces.argmax(axis=1) == 1).all()


def test_a_fit_with_a_held_parameter_stays_within_its_bound():
    def valley(unit):
        return {"a": 50 * (unit[:, 1] - unit[:, 0] ** 2), "b": 10 * (unit[:, 2] - 0.9), "z": unit[:, 2]}

    bench = Bench(valley, 3, {"z": (-np.inf, 0.7)}, residuals="ab")
    bench.run()
    bench.aim([0.5 - 1e-7, -UNUSED], [0.5 + 1e-7, UNUSED], hard=1, allowance=500, radius=0.3)
    endings, unit = bench.run()
    assert (endings == Ending.HELD).all() and unit == pytest.approx(np.tile([0.5, 0.25, 0.7], (4, 1)), abs=1e-3)


def test_probes_grow_with_the_noise():
    def rounded(unit):
        return {"r": ball(unit)["r"].round(5)}

    smooth, rough = (Bench(function, 4, {"r": (0.2, 0.201)}, count=12) for function in (ball, rounded))
    assert (smooth.run()[0] == Ending.REACHED).all() and (rough.run()[0] == Ending.REACHED).all()
    assert rough.solver.probe > 100 * smooth.solver.probe


def test_steps_cross_the_end_of_a_period_and_leave_a_choice_alone():
    def arc(unit):
        return {"c": np.cos(2 * np.pi * (unit[:, 0] - 0.9))}

    bench = Bench(arc, 2, {"c": (0.99, np.inf)}, periodic=frozenset({0}), steps={1: 3}, unordered=frozenset({1}))
    bench.solver.start(bench.ids, np.tile([0.1, 0.5], (4, 1)), 0.1, 50)
    assert (bench.run()[0] == Ending.REACHED).all()
    points = np.concatenate(bench.points)
    assert (points[:, 1] == 0.5).all() and points.min() >= 0 and (abs(points[:, 0] - 0.5) > 0.3).all()


def test_a_restored_solver_goes_on_exactly():
    whole, broken = (Bench(ball, 4, {"r": (0.1, 0.101)}) for _ in range(2))
    whole.run()
    broken.run(reload=True)
    assert np.array_equal(np.concatenate(whole.points), np.concatenate(broken.points))
