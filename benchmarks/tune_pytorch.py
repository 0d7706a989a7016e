"""Profiles and tunes a small PyTorch script. Needs a GPU and PyTorch."""

import json
import subprocess
import sys
from collections import Counter

from live_tuning import GRIDWRIGHT, ROOT, begin, headline, output, tune


def results(text):
    return text.partition("\n")[2]


def main():
    options = begin(__doc__, budget="5m")
    argv = [sys.executable, str(ROOT / "examples/training.py")]
    recorded, tuned = options.keep / "pytorch-profile", options.keep / "pytorch-tuned"
    profile = [*GRIDWRIGHT, "profile", "-o", recorded, "--", *argv]
    subprocess.run(profile, check=True, capture_output=True)
    summary = json.loads(output([*GRIDWRIGHT, "analyze", "--json", recorded]))
    print(f"profile: {summary['launches']} launches of {summary['kernel_names']} kernels")

    result = tune(
        tuned, "--objective", r"ms per step ([\d.]+)", "--budget", options.budget, "--", *argv
    )
    print(f"tune: {result['verdict']}, {headline(result)}, changed {result['launches']}")
    for reason, count in Counter(kernel["reason"][:70] for kernel in result["kernels"]).items():
        print(f"  {count} × {reason or 'changed'}")
    assert results(output(argv, tuned / "plan.json")) == results(output(argv)), "results changed"
    print("Under the plan, the loss and the weights are the same to the last digit.")


if __name__ == "__main__":
    main()
