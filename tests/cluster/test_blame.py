"""When a point is blamed for the end of its workers."""

import numpy as np
import pytest

pytest.importorskip("distributed")

from bsmscout.workers.cluster.scheduler import ALONE_AFTER
from bsmscout.workers.cluster.tasks import is_to_blame


def test_random_pre_emption_blames_no_point():
    """Each point takes a fifth of a worker's mean life."""
    rng, alone = np.random.default_rng(0), 0
    for _ in range(20_000):
        lives = []
        while (life := rng.exponential(3000)) < 600:
            lives.append(life)
            assert not is_to_blame(lives[ALONE_AFTER:])
        alone += len(lives) >= ALONE_AFTER
    assert alone > 50


@pytest.mark.parametrize("lives", [[0.1, 1.5, 0.7], [3500, 3590, 3555], [5, 3500, 3590, 3555]])
def test_ending_three_workers_after_the_same_time_is_evidence(lives):
    assert is_to_blame(lives)
    assert not is_to_blame(lives[:-1])
