"""The profile likelihood over one or two columns: which nodes to solve next, and when it has converged."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Floats, State, StateFields
from bsmscout_plugins.samplers.profile.coordinate import FIRST_CELLS, Coordinate
from bsmscout_plugins.samplers.profile.grid import Node, NodeGrid
from bsmscout_plugins.samplers.profile.intervals import open_ends
from bsmscout_plugins.samplers.profile.pool import CHI2, Pool
from bsmscout_plugins.samplers.profile.settings import (
    BETTER,
    CHALLENGES,
    HITS,
    KINDS_OF_START,
    RESTART,
    SAME,
    Finished,
    Key,
    Order,
    Purpose,
)

SKETCH, CHECK = 1, 2
"""The passes over a grid: with inherited slopes, and on the last grid again with freshly measured ones."""
NODES_PER_START = 24
"""One node in so many starts with no slopes. The others inherit them from a neighbour."""
SKETCH_BETTER = 0.4
"""In place of BETTER on the first pass, whose results are rough."""
OTHER_BRANCH = 0.3
"""Neighbours with a parameter that differs by more, in the unit cube, are probably on different branches."""
MOST_GRIDS = 60
"""A column that has no scale, such as a ratio that diverges, would otherwise be mapped for ever."""
FEWEST_CELLS = 8
"""So many cells span the region, even if the budget is short."""
OVERFLOW = 1.5
"""A grid is too fine if the region spans so many times the expected nodes, and `FIRST_CELLS` more."""
FAR_SLACK = 0.1
"""Beyond the last contour, two scores also agree if they differ by this share of their height above it."""
AT_ZERO = 0.01
"""A value below so many cells is 0 for a linear axis."""
AT_NODE = 0.1
"""With nothing to minimise, a point within so many cells of its node is exact."""
FIELDS = StateFields(
    *("grid", "grids", "last_grid", "stage", "limits", "overflow", "sloped", "made_for", "looked_at", "read"),
    *("running", "challenges", "unbeaten", "complete", "finished", "shown"),
)


class ProfileMap:
    """Floods a grid from the known good points outwards, and then goes on to a grid that suits the region better."""

    def __init__(self, axes: Sequence[Coordinate], depth: float, resolution: int, dimension: int) -> None:
        self.axes, self.depth, self.resolution = axes, depth, resolution
        self.dimension = dimension
        self.direct = sum(axis.dimension >= 0 for axis in axes) == dimension == len(axes)
        """Whether its axes are all the parameters, so that there is nothing to minimise."""
        self.grid, self.grids, self.stage = NodeGrid(axes, [0] * len(axes)), 0, SKETCH
        self.last_grid = MOST_GRIDS
        """`grids` numbers the grids, so that a late result for an earlier one is ignored. This is the last number."""
        self.shown: list[int] = []
        """The scale of the last complete grid."""
        self.limits, self.overflow, self.sloped = [0] * len(axes), False, [False] * len(axes)
        """The region may span so many nodes before the grid is dropped as too fine."""
        self.made_for = self.looked_at = math.inf
        """The best chi2 when the first grid was begun, and when `advance` last ran."""
        self.read = self.running = self.challenges = self.unbeaten = 0
        """The pool's rows that it has read, its tasks and its challenges under way, and the failed ones in a row."""
        self.complete = self.finished = False
        """Whether the grid covers the region, and whether no node is left to do."""

    def converged(self, best: float) -> bool:
        if not (self.finished and self.unchallenged and best > self.looked_at - SAME) or self.running or self.overflow:
            return False
        return not self.in_doubt(best)

    def in_doubt(self, best: float) -> list[Key]:
        """The nodes that matter and are not known to be minima."""
        nodes = self.relevant(best + self.depth).items()
        return [key for key, node in nodes if not (node.held or self.is_at_zero(node))]

    def is_at_zero(self, node: Node) -> bool:
        """Whether a node of an observable's curve lies so near to 0 that it matters only on a log scale.

        Steps stall there if the column vanishes by a cancellation.
        """
        axis = self.axes[0]
        if len(self.axes) == 2 or axis.dimension >= 0 or axis.axis.map_name == "log" or node.row is None:
            return False
        return bool(node.done and abs(node.row[axis.place]) < AT_ZERO * self.grid.spacing[0])

    @property
    def unchallenged(self) -> bool:
        return self.direct or self.unbeaten >= CHALLENGES

    def relevant(self, highest: float) -> dict[Key, Node]:
        """The nodes of the region, those next to it, and those that fix the ends of intervals."""
        grid, curve = self.grid, len(self.axes) == 1
        keys = [key for key, node in grid.nodes.items() if node.inside(highest) or (curve and key[1])]
        keys += [other for key in keys for other in grid.neighbours(key)]
        return {key: grid.nodes.get(key) or Node() for key in keys}

    def hear(self, result: Finished, best: float) -> tuple[bool, list[Order]]:
        """Returns whether the node has a new result in this pass, and the orders that follow from it."""
        grid, key, highest = self.grid, result.key, best + self.depth
        node = grid.nodes[key]
        gain, first = node.score - result.score, node.done < self.stage
        if result.purpose in (Purpose.FLOOD, Purpose.OWN):
            node.busy = False
        if result.purpose == Purpose.CHALLENGE and result.score < math.inf:
            self.unbeaten += 1
        if gain > 0:
            grid.put(key, result.score, result.row)
        slack = SAME if self.stage == CHECK else 2 * BETTER
        if result.purpose != Purpose.OWN and not gain > (-slack if first else SAME):
            if self.stage == CHECK and gain > -SAME - FAR_SLACK * max(node.score - highest, 0.0):
                node.agreed += result.purpose == Purpose.CHALLENGE
                node.blockers = node.blockers or result.blockers
                node.held |= result.held or node.agreed >= HITS - 1  # at a kink, no slopes show a minimum
            return False, []
        exact = self.direct and node.offset < AT_NODE
        node.done, node.blockers = CHECK if exact else self.stage, result.blockers
        node.held, node.agreed = exact or (result.held and self.stage == CHECK), 0
        self.sloped = [known or now for known, now in zip(self.sloped, result.sloped, strict=False)]
        if not first and gain > BETTER and node.score < highest + BETTER:
            self.unbeaten, self.finished = 0, False
        if not (node.inside(highest) and result.score < math.inf and (first or gain > BETTER)):
            return True, []
        if self.stage == SKETCH and first and len(grid.nodes) % 8 == 0 and len(grid.nodes) > min(self.limits):
            self._note_overflow(highest)
        orders = []
        for other in () if self.overflow else grid.neighbours(key):
            neighbour = grid.nodes.get(other) or grid.nodes.setdefault(other, Node())
            if neighbour.done < self.stage and not neighbour.busy:
                neighbour.busy = True
                orders.append(Order(Purpose.FLOOD, other))
            elif self.direct or neighbour.row is None:
                continue
            elif neighbour.score > (best + SAME if self.stage == CHECK else node.score + SKETCH_BETTER):
                margin = BETTER if self.stage == CHECK else SKETCH_BETTER
                orders.append(Order(Purpose.TRY, other, bar=neighbour.score - margin))
            elif first and neighbour.score < node.score - SKETCH_BETTER and not any(each.key == key for each in orders):
                # The neighbour had ended before this node had a score, and may lie on a better branch.
                start = neighbour.row[-self.dimension :]
                if self.stage == SKETCH and np.abs(start - result.row[-self.dimension :]).max() > OTHER_BRANCH:
                    orders.append(Order(Purpose.TRY, key, start))
        return True, orders

    def _note_overflow(self, highest: float) -> None:
        self.overflow = any(map(operator.gt, self.grid.counts(highest), self.limits))

    def advance(
        self, pool: Pool, best: float, spreads: Floats, affordable: float, costs: tuple[float, float], starts: int
    ) -> list[Order]:
        """What to do when no task is running. `costs` has the evaluations for one node in each pass."""
        if self.finished and best > self.looked_at - SAME:
            orders = self._consult(pool, best)
            if orders or self.finished:
                return orders
        self.finished, self.looked_at, highest = False, best, best + self.depth
        if best < self.made_for - RESTART:
            scale = [axis.first_scale(spreads[axis.place]) for axis in self.axes]
            self.made_for, self.last_grid = best, self.grids + MOST_GRIDS
            self._begin(scale, [FIRST_CELLS] * len(self.axes))
        while True:
            if self.overflow and self.grids < self.last_grid:
                wide = [count > limit for count, limit in zip(self.grid.counts(highest), self.limits, strict=True)]
                scale = [each + 2 * too_wide for each, too_wide in zip(self.grid.scale, wide, strict=True)]
                self._begin(scale, self.limits)
            if not self.overflow and (orders := self._consult(pool, best) + self._pending(pool, highest, starts)):
                return orders
            self.complete, self.shown = True, self.grid.scale
            if self._refine(highest, affordable, costs):
                continue
            if self.stage == SKETCH:
                self.stage = CHECK
                continue
            orders = self._narrow_ends(pool, best) if len(self.axes) == 1 and not self.overflow else []
            self.finished = not orders
            return orders

    def restart(self) -> None:
        """Forget all nodes, because a coordinate has changed."""
        self._begin(self.grid.scale, self.limits)
        self.made_for, self.shown, self.finished = math.inf, [], False

    def _begin(self, scale: Sequence[int], expected: Sequence[int]) -> None:
        self.grid, self.grids, self.stage = NodeGrid(self.axes, scale), self.grids + 1, SKETCH
        self.limits = [
            max(int(OVERFLOW * count) + FIRST_CELLS, axis.steps)
            for axis, count in zip(self.axes, expected, strict=True)
        ]
        self.read = self.unbeaten = 0
        self.complete = self.overflow = False

    def _consult(self, pool: Pool, best: float) -> list[Order]:
        """Take in the new points of the pool. One that lies below the map starts a new try at its node."""
        rows, self.read, grid = pool.since(self.read), pool.added, self.grid
        orders = []
        for key, score, row in grid.bin(rows[rows[:, CHI2] <= best + self.depth]) if len(rows) else ():
            node = grid.nodes.get(key)
            if node is None or not node.done:
                if node is None or score < node.score:
                    grid.put(key, score, row.copy())
                    self.finished = False
            elif score < node.score - BETTER or (
                row[CHI2] < node.chi2 - BETTER
                and all(row[CHI2] < grid.nodes.get(other, node).chi2 - BETTER for other in grid.neighbours(key))
                and not self.direct
                and not node.inside(best + self.depth)
            ):
                orders.append(Order(Purpose.TRY, key, row[pool.unit :].copy()))
        return orders

    def _pending(self, pool: Pool, highest: float, starts: int) -> list[Order]:
        """Starts at a few of the nodes that this pass has not reached, and at least at `starts` of them."""
        nodes, orders = self.grid.nodes, []
        left = sorted(key for key, node in self.relevant(highest).items() if node.done < self.stage)
        inside = [key for key in left if nodes.setdefault(key, Node()).inside(highest)]
        few = max(len(inside) // (NODES_PER_START if len(self.axes) == 2 else NODES_PER_START // 4), 1)
        few = max(few, min(starts, len(inside)))
        reached = sum(node.done == self.stage for node in nodes.values())
        # After a flood, the nodes that are left did not get their best score from a neighbour.
        for key in inside[len(inside) // few // 2 :: len(inside) // few] if inside and not reached else left:
            node = nodes[key]
            near = [node, *(nodes[other] for other in self.grid.neighbours(key) if other in nodes)]
            row = next(each.row for each in near if each.row is not None)
            node.busy = True
            orders.append(Order(Purpose.OWN, key, row[pool.unit :]))
        return orders

    def _refine(self, highest: float, affordable: float, costs: tuple[float, float]) -> bool:
        """Begin a finer grid if the region spans too few nodes, and the budget allows it."""
        grid, counts, steps = self.grid, self.grid.counts(highest), []
        rows = [node.row for node in grid.nodes.values() if node.row is not None and node.inside(highest)]
        for axis, count, spacing, sloped in zip(self.axes, counts, grid.spacing, self.sloped, strict=True):
            size = max((abs(row.item(axis.place)) for row in rows), default=0.0)
            wanted = count < self.resolution and (sloped or axis.steps > 0) and axis.can_refine(spacing, size)
            step = 3 if count <= 2 else 2 if 4 * count < 1.7 * self.resolution else 1
            steps.append(min(step, round(math.log2(spacing))) if wanted and axis.steps else step * wanted)
        cost = len(grid.nodes) * (costs[0] if self.stage == SKETCH or self.direct else sum(costs))
        while len(self.axes) == 2 and cost * 2 ** sum(steps) > affordable:
            fewer = [
                step - (step > 0 and count * 2 ** (step - 1) >= FEWEST_CELLS)
                for step, count in zip(steps, counts, strict=True)
            ]
            if fewer == steps:
                break
            steps = fewer
        if not any(steps) or not rows or self.grids >= self.last_grid:
            return False
        scale = [each - step for each, step in zip(grid.scale, steps, strict=True)]
        self._begin(scale, [(count + 1) * 2**step for count, step in zip(counts, steps, strict=True)])
        return True

    def _narrow_ends(self, pool: Pool, best: float) -> list[Order]:
        orders = []
        for key, row in open_ends(self.grid, pool.rows, best).items():
            self.grid.nodes[key] = Node(busy=True)
            orders.append(Order(Purpose.OWN, key, row[pool.unit :].copy()))
        return orders

    def to_challenge(self, numbers: range, rng: np.random.Generator, best: float) -> list[Key]:
        """For each of these challenges, the node to solve again from far away.

        The nodes in doubt come first. Otherwise those near the last contour matter most, because a wide branch that
        hides under a narrow one shows there. On a curve, each end gets every kind of start in turn.
        """
        nodes, count, highest = self.grid.nodes, len(numbers), best + self.depth
        if self.finished and (doubted := [key for key in self.in_doubt(best) if key in nodes]):
            return [doubted[k] for k in rng.integers(len(doubted), size=count)]
        if len(self.axes) == 1 and not self.unchallenged:
            near = self.relevant(highest).items()
            if ends := sorted(key for key, node in near if node.done and not key[1] and not node.inside(highest)):
                return [ends[number // KINDS_OF_START % len(ends)] for number in numbers]
        keys, chosen = list(nodes), []
        for drawn in rng.integers(len(keys), size=(count, 3)).tolist() if keys else ():
            above = [keys[k] for k in drawn if nodes[keys[k]].done and best + SAME < nodes[keys[k]].score < math.inf]
            chosen.append(max(above, key=lambda key: nodes[key].score, default=keys[drawn[0]]))
        return chosen

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
