"""CPU time to write and read tables, beside pyarrow alone. Usage: python tests/benchmarks/tables.py [ROWSxCOLUMNS]...

Each table has a column of whole numbers, and otherwise floats with all their digits.
"""

import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from bsmscout.tables import parse_block, read_table, write_table

SIZES = [f"{rows}x{columns}" for rows in (100, 100_000, 1_000_000) for columns in (2, 16, 100)]
ONE_THREAD = csv.ReadOptions(use_threads=False)


def milliseconds(job, repeat):
    return 1000 * min(timeit.repeat(job, timer=time.process_time, number=1, repeat=repeat))


def measure(rows, columns, folder):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(columns - 1, rows)).T, copy=False).add_prefix("x")
    frame.insert(0, "point", np.arange(rows))
    table, text, binary = pa.table(frame), Path(folder, "t.csv"), Path(folder, "t.parquet")
    jobs = {
        "write CSV": (lambda: write_table([frame], text), lambda: csv.write_csv(table, text)),
        "read CSV": (lambda: read_table(text), lambda: csv.read_csv(text, ONE_THREAD).to_pandas()),
        "write Parquet": (lambda: write_table([frame], binary), lambda: parquet.write_table(table, binary)),
        "read Parquet": (lambda: read_table(binary), lambda: parquet.read_table(binary).to_pandas()),
    }
    repeat, cells = 3 if rows * columns < 1e7 else 1, []
    for name, (ours, theirs) in jobs.items():
        bare = milliseconds(theirs, repeat)
        cells.append(f"{name} {milliseconds(ours, repeat):,.1f} ({bare:,.1f})")
    print(f"{rows:>9,} x {columns:<3}", ", ".join(cells), flush=True)


if __name__ == "__main__":
    print("ms, with pyarrow alone in brackets")
    with tempfile.TemporaryDirectory() as folder:
        for size in sys.argv[1:] or SIZES:
            measure(*map(int, size.split("x")), folder)
    tiny = milliseconds(lambda: parse_block(b"# mh Omega\n125.1 0.12\n", "t").numbers("mh"), 1000)
    print(f"one row by parse_block: {1000 * tiny:.0f} us")
