"""Tunes the launch sizes of a program on this machine, into a folder."""

from pathlib import Path

from msgspec.structs import asdict

from gridwright.errors import GridwrightError
from gridwright.formats.job import Job, LaunchSpec
from gridwright.formats.result import Result
from gridwright.running.folder import held
from gridwright.running.live import LiveRunner
from gridwright.tuning.effort import Effort
from gridwright.tuning.launches.tuner import tune_launches
from gridwright.tuning.results import plan_entry, save
from gridwright.tuning.resuming import describe_subject, open_journal
from gridwright.tuning.trials import Listener, OutOfTimeError, Trials
from gridwright.vendors.visible import visible_devices


def tune_program(
    folder: Path, job: Job, spec: LaunchSpec, effort: Effort, listener: Listener
) -> Result:
    with held(folder):
        journal = open_journal(folder, describe_subject(job, visible_devices()), listener.tell)
        trials = Trials(LiveRunner(), journal, listener, effort.budget)
        try:
            tuned = tune_launches(trials, job, spec, effort)
        except OutOfTimeError:
            raise GridwrightError(
                f"the budget ran out before {job.argv[0]} had run three times untuned. Allow about "
                "30 times its length, or give it a shorter input"
            ) from None
        result = Result(
            **asdict(tuned.choice),
            command=job.argv,
            objective=job.objective,
            device=tuned.device,
            search_starts=trials.count("search"),
            seconds=trials.spent,
            warnings=tuned.warnings,
        )
        save(folder, result, plan_entry(result, tuned.rules))
        return result
