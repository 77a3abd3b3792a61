import os
import time
from pathlib import Path


def first(x, y, z):
    return {"r2": (x - 0.1) ** 2 + y**2 + z**2}


def second(x, r2):
    time.sleep(float(os.environ.get("SLOW_MODEL_SECONDS", 0)))
    if "SLOW_MODEL_LOG" in os.environ:
        with Path(os.environ["SLOW_MODEL_LOG"]).open("a") as log:
            print(repr(float(x)), file=log)
    return {"late": x + r2}
