"""Where lost tasks run again, and which points are blamed, on simulated workers."""

import time
from queue import SimpleQueue

import numpy as np
import pytest

from bsmscout.plugin import Outcome
from bsmscout.workers.cluster.orders import NO_END, NO_MEMORY, Blame, Loss, Order
from bsmscout.workers.cluster.roster import Member, Roster
from bsmscout.workers.messages import Reply, Task


def settle(blame, point, fate):
    """The reason why a point failed, or None, and how many workers ended under it. `fate` gives a `Loss` or None."""
    order, ended = Order("model", Task(0, np.array([[point]]), {}, ("x",), ("y",)), SimpleQueue()), 0
    while loss := fate(blame.prepare(order)):
        ended += loss.seconds is not None
        if reply := blame.judge(order, loss):
            return reply.outcome.rejected[0][1], ended
    blame.acquit(order.task, Reply(Outcome(np.zeros((1, 1)))))
    return None, ended


def hungry(order):
    return Loss(None if order.watched else 30.0)


def test_points_that_exhaust_the_memory_cost_ever_fewer_workers():
    blame = Blame()
    assert [settle(blame, point, hungry) for point in range(4)] == [(NO_MEMORY, count) for count in (3, 1, 0, 0)]


def test_a_memory_limit_that_is_not_enforced_fails_no_point():
    blame, preemptions = Blame(), [Loss(5.0), Loss(5.0)]
    assert settle(blame, 0, lambda order: Loss(None) if order.watched else preemptions and preemptions.pop()) == (
        None,
        2,
    )
    assert [settle(blame, point, hungry)[1] for point in range(1, 5)] == [3, 1, 1, 1]


def test_a_point_that_ends_every_worker_fails():
    assert settle(Blame(), 0, lambda order: Loss(0.3)) == (NO_END, 6)


@pytest.mark.parametrize(("length", "most"), [(0.2, 0), (1, 5)])
def test_preemption_is_not_taken_for_the_points_fault(length, most):
    """Points that take that share of a worker's mean life of an hour."""
    blame, rng = Blame(), np.random.default_rng(0)

    def preempted(order):
        return Loss(3600 * life) if (life := rng.exponential()) < length else None

    reasons, ended = zip(*(settle(blame, point, preempted) for point in range(2000)), strict=True)
    assert max(ended) >= 4
    assert len(list(filter(None, reasons))) <= most


def test_an_order_runs_alone_on_its_host_while_other_hosts_go_on():
    roster, rng, running, finished = Roster(), np.random.default_rng(0), [], 0
    for number in range(6):
        roster.enrol(Member(f"worker{number}", f"host{number % 3}", 2))
    for number in range(300):
        roster.add(Order("model", None, None, alone=number % 150 == 0))
    while running := running + roster.assign():
        hosts = [member.host for member, _ in running]
        assert all(hosts.count(member.host) == 1 for member, order in running if order.alone)
        assert len(set(hosts)) > 1 or finished > 280
        roster.release(*running.pop(rng.integers(len(running))))
        finished += 1
        if finished == 100:
            roster.add(Order("model", None, None, alone=True))
    assert finished == 301


def test_an_order_that_was_lost_waits_for_a_newer_worker_and_holds_up_no_other():
    roster = Roster()
    roster.enrol(old := Member("old", "host", 4, joined_at=time.monotonic() - 2))
    roster.add(lost := Order("model", None, None, lost_at=time.monotonic() - 1))
    roster.add(other := Order("model", None, None))
    assert roster.assign() == [(old, other)]
    roster.enrol(new := Member("new", "host", 4))
    assert roster.assign() == [(new, lost)]
