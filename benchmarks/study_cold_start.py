"""A study of a PyTorch program's cold start. Run it with a Python that has torch."""

import os
import sys
from pathlib import Path

from live_tuning import ROOT, begin, headline, tune


def main():
    arguments = begin(__doc__, budget="42s")
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    study = ROOT / "examples/studies/cold_start.toml"
    result = tune(arguments.keep / "cold_start", study, "--starts", 1, "--budget", arguments.budget)
    print(f"{result['verdict']} with {result['knobs']}: {headline(result)}")
    for trial in result["trials"]:
        print(f"  {trial['stage']:9}{trial['knobs']} {trial['status']}, warm at {trial['value']} s")
    print(f"steady state: {result['steady']}", *result["warnings"], sep="\n")


if __name__ == "__main__":
    main()
