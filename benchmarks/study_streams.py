"""A study of streams.cu with a quarter of the starts of its grid, against that whole grid."""

import itertools
import json
import os
import re
import subprocess

from live_tuning import ROOT, begin, figure, headline, tune

from gridwright.formats.study.jobs import JobMaker
from gridwright.formats.study.reading import read_study

STUDY = ROOT / "examples/studies/streams.toml"
BASELINE_RUNS, LEADERS, REPEATS = 3, 3, 3


def main():
    arguments = begin(__doc__, seed=0)
    study, folder = read_study(STUDY), arguments.keep / "streams-study"
    rows = itertools.product(*(knob.values for knob in study.knobs.values()))
    grid = [dict(zip(study.knobs, row, strict=True)) for row in rows]
    starts = len(grid) // 4 - BASELINE_RUNS
    result = tune(folder, STUDY, "--starts", starts, "--seed", arguments.seed)
    print(f"study: {headline(result)}\n  {result['knobs']}", flush=True)

    maker, sums = JobMaker(study, folder), set()

    def milliseconds(setting, runs=1):
        job = maker.job(setting, study.workloads[0])
        environment = {**os.environ, **job.environment}
        texts = [subprocess.check_output(job.argv, env=environment, text=True) for _ in range(runs)]
        sums.update(re.findall(study.check.pattern, "".join(texts)))
        return figure(study.objective.pattern, *texts)

    times = [(milliseconds(setting), setting) for setting in grid]
    (arguments.keep / "streams_grid.json").write_text(json.dumps(times))
    # The lowest of many single runs is partly luck, so the leaders are measured afresh.
    leaders = [setting for _, setting in sorted(times, key=lambda pair: pair[0])[:LEADERS]]
    again = {json.dumps(each): milliseconds(each, REPEATS) for each in leaders}
    found = again.get(json.dumps(result["knobs"])) or milliseconds(result["knobs"], REPEATS)
    best = min(again, key=again.get)
    print(f"grid of {len(grid)}: {again[best]:.3f} ms\n  {best}")
    print(f"the study's: {found:.3f} ms, {found / again[best]:.3f} of the grid's best")
    print(f"different sums over the grid: {len(sums)}")


if __name__ == "__main__":
    main()
