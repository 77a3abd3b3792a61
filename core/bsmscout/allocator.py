"""Keeping the memory of one batch for the next."""

import numpy as np


def keep_freed_memory() -> None:
    """Freeing one large block raises glibc's thresholds to its size (mallopt(3), M_MMAP_THRESHOLD).

    Otherwise each batch's arrays go back to the system, and the page faults cost more than a cheap calculator.
    """
    np.empty(30 << 20, dtype=np.uint8)
