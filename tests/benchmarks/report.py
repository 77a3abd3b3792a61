"""CPU time of the metrics and the report, beside that of reading the parameters. Usage: ... report.py SCAN_FOLDER"""

import sys
import tempfile
import time
from pathlib import Path

import bsmscout


def timed(name, job):
    start = time.process_time()
    result = job()
    print(f"{name:24} {time.process_time() - start:7.3f} s")
    return result


def write(folder, out):
    from bsmscout.report import write

    return write(folder, out)


if __name__ == "__main__":
    scan = bsmscout.load(sys.argv[1])
    print(scan, f"with {len(scan.parameters)} parameters and {len(scan.columns)} columns")
    timed("reading the parameters", lambda: sum(1 for _ in scan.blocks(scan.parameters, status="valid")))
    timed("metrics", scan.metrics)
    with tempfile.TemporaryDirectory() as folder:
        page = timed("report, with imports", lambda: write(scan.folder, Path(folder, "report.html")))
        print(f"{page.stat().st_size / 1e6:.1f} MB")
