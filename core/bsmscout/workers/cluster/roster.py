"""Which workers there are, and which order goes to which.

Orders are bound to their workers: Dask's own placement would queue some behind slow points while other threads stand
idle.
"""

import asyncio
import math
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from bsmscout.workers.cluster.orders import Order


@dataclass(eq=False)
class Member:
    """A Dask worker."""

    address: str
    host: str
    threads: int
    joined_at: float = field(default_factory=time.monotonic)
    token: Any = None
    """The future that keeps its outpost open."""
    refused: bool = False
    load: int = 0
    errands: set[asyncio.Task[None]] = field(default_factory=set)

    @property
    def spare(self) -> int:
        """How many orders may wait on it, so that no thread is idle while a reply travels."""
        return math.ceil(self.threads / 2)


class Roster:
    """The workers that are ready, and the orders that wait for them."""

    def __init__(self) -> None:
        self.members: list[Member] = []
        self.threads = self.spare = 0
        self._backlog: deque[Order] = deque()
        self._taken: set[str] = set()
        """The hosts on which an order runs alone."""

    def enrol(self, member: Member) -> None:
        self.members.append(member)
        self.threads, self.spare = self.threads + member.threads, self.spare + member.spare

    def strike(self, member: Member) -> None:
        self.members.remove(member)
        self.threads, self.spare = self.threads - member.threads, self.spare - member.spare

    def add(self, order: Order) -> None:
        self._backlog.insert(0 if order.alone else len(self._backlog), order)

    def assign(self) -> list[tuple[Member, Order]]:
        """The orders to start now. Near the end of a batch none waits on a worker, perhaps behind a slow point."""
        free = [member for member in self.members if member.host not in self._taken]
        placed, passed_over = [], []
        while self._backlog and free:
            order = self._backlog.popleft()
            suited = (member for member in free if order.suits(member.joined_at))
            member = min(suited, key=lambda member: member.load / member.threads, default=None)
            if member is None:
                fits = False
            elif order.alone:  # the host takes no more orders, so that it empties
                fits = not any(each.load for each in free if each.host == member.host)
                free = [each for each in free if each.host != member.host]
            else:
                fits = member.load < member.threads + (member.spare if len(self._backlog) >= self.threads / 2 else 0)
            if member and fits:
                member.load += 1
                if order.alone:
                    self._taken.add(member.host)
                placed.append((member, order))
            else:
                passed_over.append(order)
                if not order.alone and order.suits(-math.inf):  # every worker is full
                    break
        self._backlog.extendleft(reversed(passed_over))
        return placed

    def release(self, member: Member, order: Order) -> None:
        """The order has ended, in whatever way."""
        member.load -= 1
        if order.alone:
            self._taken.remove(member.host)
