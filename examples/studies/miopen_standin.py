"""A STAND-IN for a network on MIOpen: it only sleeps, and every time and failure is made up.

It reads MIOpen's real switches. `miopen_standin.py SIZE SHARDS [SCALE]` warms up in 700 units of
SCALE seconds with the naive solvers on, and in 10 with all direct solvers off. Large sizes have no
other solver for the weights' gradient, and if cut into 4 shards none for the backward pass.
"""

import os
import sys
import time
from pathlib import Path

NAIVE_UNITS = {"FWD": 480, "BWD": 170, "WRW": 30}
OTHER_DIRECT_UNITS = BASE_UNITS = 10


def is_on(switch: str) -> bool:
    return os.environ.get(f"MIOPEN_DEBUG_CONV_{switch}") != "0"


size, shards = int(sys.argv[1]), int(sys.argv[2])
scale = float(sys.argv[3]) if len(sys.argv) > 3 else 0.01
direct = is_on("DIRECT")
naive = {way for way in NAIVE_UNITS if direct and is_on(f"DIRECT_NAIVE_CONV_{way}")}
needed = {"WRW"} if size >= 256 else set()
if size >= 256 and shards >= 4:
    needed.add("BWD")
if needed - naive:
    sys.exit("MIOpen Error: No suitable algorithm was found to execute the required convolution")

database = Path(os.environ["MIOPEN_USER_DB_PATH"], "found")
if not database.exists():
    units = BASE_UNITS + direct * OTHER_DIRECT_UNITS + sum(map(NAIVE_UNITS.get, naive))
    time.sleep(scale * units)
    database.touch()
print("first batch done")
time.sleep(0.01)
print(f"{100 if direct else 90} samples/s")
print(f"loss {1 / size:.6f}")
