"""Whether a study gives the right table of sizes × shards for a STAND-IN for MIOpen. No GPU."""

import sys
import tempfile
from pathlib import Path

from live_tuning import ROOT, headline, tune

# The switches that can go, by the stand-in's own rules.
RIGHT = {
    "size=128,shards=1": {"miopen_direct"},
    "size=128,shards=4": {"miopen_direct"},
    "size=256,shards=1": {"naive_fwd", "naive_bwd"},
    "size=256,shards=4": {"naive_fwd"},
    "all": {"naive_fwd"},
}


def main():
    with tempfile.TemporaryDirectory() as name:
        result = tune(Path(name, "tuned"), ROOT / "examples/studies/miopen_standin.toml")
    print(f"Stand-in, with made-up times: {headline(result)}")
    wrong = 0
    for name, choice in {**result["workloads"], "all": result}.items():
        off = {knob for knob, value in choice["knobs"].items() if value is not None}
        wrong += off != RIGHT[name]
        verdict = "right" if off == RIGHT[name] else "WRONG"
        print(f"{name:18} {verdict}  {choice['speedup']:5.1f}×  off: {', '.join(sorted(off))}")
    whole = [t for t in result["trials"] if t["knobs"] == result["defaults"] and t["value"]]
    print(f"The default ran to its end {len(whole)} times, on {len(result['workloads'])} workloads")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
