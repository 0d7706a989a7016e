"""Tunes an FP32 PyTorch model, with a tolerance and without. Needs PyTorch, and sm_80 or later."""

import sys

from live_tuning import ROOT, begin, figure, headline, output, tune

TIME, LOSS = r"ms per step ([\d.]+)", r"loss ([\d.]+)"
SCRIPT = str(ROOT / "examples/fp32_model.py")
BY_HAND = (
    f"import runpy, torch; torch.set_float32_matmul_precision('high'); runpy.run_path({SCRIPT!r})"
)


def main():
    options = begin(__doc__, budget="4m", only="runtime-settings")
    argv = [sys.executable, SCRIPT]
    common = "--objective", TIME, "--only", options.only, "--budget", options.budget

    exact = tune(options.keep / "tf32-exact", *common, "--", *argv)
    print(f"no tolerance: {exact['verdict']}, {headline(exact)}")
    for rejection in exact["rejected"]:
        print(f"  not applied: {rejection['reason']}")
    assert not any(change["changes_precision"] for change in exact["changes"])

    folder = options.keep / "tf32-tolerant"
    tolerant = tune(folder, *common, "--tolerance", "1e-2", "--", *argv)
    print(f"--tolerance 1e-2: {tolerant['verdict']}, {headline(tolerant)}")
    for change in tolerant["changes"]:
        print(f"  {change['description']}")
    if not any(change["changes_precision"] for change in tolerant["changes"]):
        sys.exit(f"TF32 was not kept. Left untried: {tolerant['unfinished'] or 'nothing'}")

    runs = {
        "untuned": output(argv),
        "under the plan": output(argv, folder / "plan.json"),
        "TF32 set by hand": output([sys.executable, "-c", BY_HAND]),
    }
    for name, text in runs.items():
        speedup = figure(TIME, runs["untuned"]) / figure(TIME, text)
        print(f"{name}, one run: {speedup:.2f}×, loss {figure(LOSS, text)}")


if __name__ == "__main__":
    main()
