"""Tunes generated programs whose fastest setting is wrong, and whose next fastest is right.

The tuner is the real one, with the learnt check and no option but the objective. By default the
programs run inside this process on a SIMULATED clock. With --live they are processes that sleep.
"""

import argparse
import io
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

import msgspec
from other_version import gridwright_from
from output_corpus.program import Program
from output_corpus.run import VirtualClock
from simulated_gpu import Quiet
from simulated_study import tune

from gridwright.errors import GridwrightError
from gridwright.formats.study.reading import read_study
from gridwright.optimizations.knobs.folder import tune_study
from gridwright.running import live
from gridwright.running.process.execute import Finished
from gridwright.running.process.output_buffer import printed_text
from gridwright.tuning.options import TuneOptions

LEAST_RIGHT = 0.95
SIMULATED_SECONDS, LIVE_SECONDS = [0.2, 0.5, 1.2, 4, 15], [0.15, 0.25]


class InProcess:
    """The live runner, with a function call in the place of each process."""

    def __init__(self, program):
        self.program, self.now, self._luck = program, 0.0, random.Random(f"{program.name} luck")

    def run(self, spec, folder):
        with patch.object(live, "run_process", self._call):
            return live.LiveRunner().run(spec, folder)

    def _call(self, command, timeout, *_):
        clock = VirtualClock(command.pauses, self.program.trait("waits", [False, True]))
        streams = io.StringIO(), io.StringIO()
        self.program.execute(command.argv[3:], clock, self._luck, *streams)
        seconds = min(clock.now, timeout or clock.now)
        self.now += seconds
        texts = (printed_text(stream.getvalue().encode()) for stream in streams)
        return Finished(0, seconds, *texts, timed_out=seconds < clock.now)


def study_of(program, seconds):
    knob = program.knob
    words = program.name, str(program.trait("seconds", seconds)), f"--{knob}", f"{{{knob}}}"
    objective = (f"objective.{key} = {json.dumps(v)}" for key, v in program.objective.keys.items())
    lines = [
        f"command = {json.dumps([sys.executable, '-S', '-m', 'output_corpus', *words])}",
        f"environment.PYTHONPATH = {json.dumps(str(Path(__file__).resolve().parent))}",
        f"knobs.{knob} = {{ values = {program.values}, default = {program.default!r} }}",
    ]
    return "\n".join([*lines, *objective])


def simulated(program, study):
    study.write_text(study_of(program, SIMULATED_SECONDS))
    result, _ = tune(InProcess(program), read_study(study), study.with_name("unsaved"))
    return msgspec.to_builtins(result)


def as_processes(program, study):
    study.write_text(study_of(program, LIVE_SECONDS))
    result = tune_study(study.with_name("out"), read_study(study), (), TuneOptions(), Quiet())
    return msgspec.to_builtins(result)


def by_another_version(source, program, study):
    study.write_text(study_of(program, LIVE_SECONDS))
    done = subprocess.run(
        [*gridwright_from(source), "tune", study, "--json"],
        cwd=study.parent,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise GridwrightError(done.stderr.splitlines()[-1])
    return json.loads(done.stdout)


def tuned(name, tuner=simulated):
    """Which setting won, in how many runs, and why the right one did not."""
    program = Program(name)
    with tempfile.TemporaryDirectory() as folder:
        try:
            result = tuner(program, Path(folder, "study.toml"))
        except GridwrightError as error:
            return "neither", 0, str(error)
    winner = {program.right: "right", program.wrong: "wrong"}.get(result["knobs"][program.knob])
    rows = (row for row in result["settings"] if row["knobs"][program.knob] == program.right)
    detail = next(rows)["cells"][""].get("detail") or "no gain was confirmed"
    return winner or "neither", result["starts"], detail


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=246)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--live", action="store_true")
    parser.add_argument("--peer", type=Path, metavar="SRC", help="tune live with this src folder")
    parser.add_argument("--jobs", type=int, default=1, help="programs tuned at once")
    options = parser.parse_args()
    names = [f"{options.seed}-{number}" for number in range(options.programs)]
    tuner = as_processes if options.live else simulated
    tuner = partial(by_another_version, options.peer) if options.peer else tuner
    mode = "simulated clock" if tuner is simulated else "real processes"
    counts, runs = Counter(), []
    with ProcessPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(partial(tuned, tuner=tuner), names)
        for program, (winner, starts, detail) in zip(map(Program, names), outcomes, strict=True):
            counts.update([winner, program.family, (program.family, winner)])
            runs.append(starts)
            if winner != "right":
                why = f"the wrong setting WON ({program.fault})" if winner == "wrong" else detail
                print(f"{program.name} {program.body.__name__}: {why}", flush=True)
    for family in dict.fromkeys(Program(name).family for name in names):
        right, wrong = counts[family, "right"], counts[family, "wrong"]
        print(
            f"{family}: of {counts[family]}, the right setting won {right}, the wrong one {wrong}"
        )
    print(
        f"All ({mode}): of {len(names)}, right "
        f"{counts['right']} ({counts['right'] / len(names):.1%}), wrong {counts['wrong']}; median "
        f"{sorted(runs)[len(runs) // 2]} runs, at most {max(runs)}"
    )
    sys.exit(counts["wrong"] > 0 or counts["right"] < LEAST_RIGHT * len(names))


if __name__ == "__main__":
    main()
