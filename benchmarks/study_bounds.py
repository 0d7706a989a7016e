"""How many builds tune the macros that set launch bounds and shared arrays in 12 kernels."""

from live_tuning import ROOT, begin, headline, tune


def main():
    arguments = begin(__doc__, budget="90s")
    study = ROOT / "examples/studies/bounds.toml"
    result = tune(arguments.keep / "bounds", study, "--budget", arguments.budget)
    print(f"{result['verdict']} in {result['builds']} builds: {headline(result)}")
    print(" ".join(f"{name}={value}" for name, value in result["knobs"].items()))


if __name__ == "__main__":
    main()
