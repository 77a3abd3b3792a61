"""CPU time to write and read a table, beside pandas. Usage: python tests/benchmarks/tables.py [ROWS]"""

import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from bsmscout.tables import parse_block, read_table, write_table


def seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def main(rows):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 8)), columns=list("abcdefgh"))
    with tempfile.TemporaryDirectory() as folder:
        csv, parquet, blanks = (Path(folder, name) for name in ("t.csv", "t.parquet", "t.dat"))
        write_table([frame], csv)
        blanks.write_text(csv.read_text().replace(",", "  "))
        jobs = {
            "write CSV": (lambda: write_table([frame], csv), lambda: frame.to_csv(csv, index=False)),
            "read CSV": (lambda: read_table(csv), lambda: pd.read_csv(csv)),
            "read blanks": (lambda: read_table(blanks), lambda: pd.read_csv(blanks, sep=r"\s+")),
            "write Parquet": (lambda: write_table([frame], parquet), lambda: frame.to_parquet(parquet)),
        }
        for name, (ours, theirs) in jobs.items():
            print(f"{name:14} {seconds(ours):6.2f} s, pandas {seconds(theirs):6.2f} s")
    tiny = timeit.Timer(lambda: parse_block(b"# mh Omega\n125.1 0.12\n", "t").numbers("mh"), timer=time.process_time)
    print(f"one row, light form: {tiny.timeit(1000) * 1000:.0f} us")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
