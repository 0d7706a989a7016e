"""Searches launch sizes inside the running program."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gridwright.analysis.groups import find_groups
from gridwright.analysis.intervals import union
from gridwright.formats.result import Tried
from gridwright.formats.schedule import Rule, Sizes
from gridwright.search.group_model import Setting
from gridwright.trace.model import UNKNOWN, Trace
from gridwright.tuning.culprits import bisect
from gridwright.tuning.journal import Trial
from gridwright.tuning.launches.frames import Framing, Launches, find_framing, split_launches
from gridwright.tuning.launches.shapes import as_launch, resident_threads, resolve
from gridwright.tuning.launches.subject import Subject, held
from gridwright.tuning.launches.units import Unit, label_rows
from gridwright.tuning.rounds import USUAL_ROUNDS, GroupSearch, search_in_rounds

FEWEST_ROUNDS = 3
_MOST_ROUNDS = 30
_FEW_FRAMES = 12
_FRAMES_AN_OPTION, _FRAMES_A_NEIGHBOUR = 5, 300
_UNTUNED_SAMPLES = 3
_SLOWEST_TRY = 10  # times a kernel's own time


def group_units(trace: Trace, units: Sequence[Unit]) -> list[list[Unit]]:
    label = label_rows(trace, units)
    known = label != UNKNOWN
    groups = find_groups(trace.kernels.take(known), label[known])
    return [[units[number] for number in group] for group in groups]


def busy_time(processes: Sequence[Launches]) -> int:
    return sum(union(each.kernels.start, each.kernels.end).length for each in processes)


@dataclass(frozen=True)
class _Group:
    framing: Framing
    tuned: Sequence[Unit]  # the members that have options
    search: GroupSearch
    share: float  # of the GPU's busy time


class LaunchSearch:
    """Keeps the best sizes so far in `winner`, and in `dropped` the units found unsafe."""

    def __init__(
        self, subject: Subject, options: Mapping[Unit, Sequence[Sizes]], seed: int
    ) -> None:
        self.winner: dict[Unit, Sizes] = {}
        self.dropped: dict[Unit, str] = {}
        self.tried: dict[Unit, tuple[Tried, ...]] = {}
        self.progress: list[float] = []
        self.starts = 0
        self._subject, self._options, self._seed = subject, options, seed
        self._groups: list[_Group] = []

    def prepare(self, groups: Sequence[Sequence[Unit]], traces: Sequence[Trace]) -> int:
        """Set up for groups that `traces` show under the winner. Returns the starts they merit."""
        runs = [split_launches(trace, groups) for trace in traces]
        total = max(union(traces[0].kernels.start, traces[0].kernels.end).length, 1)
        self._groups = []
        for members, *launches in zip(groups, *runs, strict=True):
            tuned = [unit for unit in members if unit in self._options and unit not in self.dropped]
            framing = find_framing(members, launches) if tuned else None
            if framing and len(framing.useful):
                search = self._new_search(tuned, framing, launches)
                share = min(busy_time(launches[0]) / total, 1.0)
                self._groups.append(_Group(framing, tuned, search, share))
        return max(map(self._rounds_wanted, self._groups), default=0)

    def run(self, rounds: int) -> None:
        total = max(sum(group.share for group in self._groups), 1.0)
        shares = [group.share / total for group in self._groups]
        searches = [group.search for group in self._groups]
        earlier = self.progress[-1] if self.progress else 1.0
        progress = search_in_rounds(searches, shares, rounds, self._measure)
        self.progress += [earlier * gain for gain in progress]
        for group in self._groups:
            for member, unit in enumerate(group.tuned):
                options = self._options[unit]
                launches = [as_launch(unit, sizes, self._subject.device) for sizes in options]
                self.tried.setdefault(unit, group.search.tried(member, launches))
        self.winner = self._changed_to([(g, g.search.search.best()) for g in self._groups])

    @property
    def has_windows(self) -> bool:
        return any(group.framing.windowed for group in self._groups)

    def finalists(self, count: int) -> list[dict[Unit, Sizes]]:
        """The winner, and rivals that differ from it in the groups that were tuned by windows."""
        windowed = [group for group in self._groups if group.framing.windowed]
        found = [self.winner]
        for settings in zip(*(g.search.search.leaders(count) for g in windowed), strict=False):
            rival = self._changed_to(list(zip(windowed, settings, strict=True)))
            found += [] if rival in found else [rival]
        return found[:count]

    def _changed_to(self, settings: Sequence[tuple[_Group, Setting]]) -> dict[Unit, Sizes]:
        """The winner, with these groups' members at these settings."""
        chosen = dict(self.winner)
        for group, setting in settings:
            for unit, option in zip(group.tuned, setting, strict=True):
                chosen[unit] = self._options[unit][option]
        return {
            unit: sizes
            for unit, sizes in chosen.items()
            if sizes != Sizes() and unit not in self.dropped
        }

    def drop(self, unit: Unit, trial: Trial, reason: str) -> None:
        """Leave a unit at its own size from now on."""
        self._subject.trials.blame(trial, unit.name)
        self.dropped[unit] = reason
        self.winner.pop(unit, None)

    def _new_search(
        self, tuned: Sequence[Unit], framing: Framing, runs: Sequence[Sequence[Launches]]
    ) -> GroupSearch:
        device = self._subject.device
        shapes = [[resolve(unit, sizes, device) for sizes in self._options[unit]] for unit in tuned]
        options = [[(math.prod(grid), math.prod(block)) for grid, block in each] for each in shapes]
        default = tuple(self._options[unit].index(self.winner.get(unit, Sizes())) for unit in tuned)
        # In a window, any number of launches of each member run at once.
        capacity = 0 if framing.windowed else resident_threads(device)
        seed = self._seed + len(self._groups)
        search = GroupSearch(options, default, len(framing.useful), seed, capacity)
        for processes in runs:
            costs = framing.relative_costs(processes, scheduled=False)[:_UNTUNED_SAMPLES].tolist()
            search.tell([default] * len(costs), costs)
        return search

    def _rounds_wanted(self, group: _Group) -> int:
        if group.framing.windowed and len(group.tuned) > 1:
            return _MOST_ROUNDS  # windows are noisier than frames, and end in a runoff
        options = sum(len(self._options[unit]) for unit in group.tuned)
        frames = _FRAMES_AN_OPTION * options + _FRAMES_A_NEIGHBOUR * (len(group.tuned) - 1)
        most = _MOST_ROUNDS if group.search.frames < _FEW_FRAMES else USUAL_ROUNDS
        return min(max(math.ceil(frames / group.search.frames), FEWEST_ROUNDS), most)

    def _measure(self, proposals: Sequence[Sequence[Setting]]) -> list[list[float]]:
        rules = held(self.winner)
        for clock, (group, settings) in enumerate(zip(self._groups, proposals, strict=True)):
            rules |= group.framing.rules([self._sizes(group, each) for each in settings], clock)
        trial = self._start("search", rules)
        self.starts += 1
        if trial.outcome.went_wrong:
            self._find_unsafe_unit(rules, trial)
            return [[math.nan] * len(settings) for settings in proposals]
        self._ban_refused(rules, trial)
        members = [group.framing.members for group in self._groups]
        launches = split_launches(self._subject.trials.recording(trial), members)
        return [
            group.framing.relative_costs(processes).tolist()
            for group, processes in zip(self._groups, launches, strict=True)
        ]

    def _sizes(self, group: _Group, setting: Setting) -> list[Sizes]:
        chosen = {
            unit: self._options[unit][option]
            for unit, option in zip(group.tuned, setting, strict=True)
            if unit not in self.dropped
        }
        return [chosen.get(unit, Sizes()) for unit in group.framing.members]

    def _start(self, stage: str, rules: Mapping[Unit, Rule]) -> Trial:
        delay = _SLOWEST_TRY * sum(unit.time_ns for unit in rules) / 1e9
        return self._subject.run(stage, rules, extra_seconds=delay)

    def _find_unsafe_unit(self, rules: Mapping[Unit, Rule], failed: Trial) -> None:
        def fails(units: Sequence[Unit]) -> Trial | None:
            # The others keep their rules, so that a shared clock ticks as it did.
            trial = self._start("blame", {**rules, **_idle(rules, units)})
            return trial if trial.outcome.went_wrong else None

        suspects = [unit for unit, rule in rules.items() if rule.steps != (Sizes(),)]
        if suspects:
            unit, trial, _ = bisect(suspects, failed, fails)
            self.drop(unit, trial, f"while its sizes were searched, it {trial.outcome.describe()}")

    def _ban_refused(self, rules: Mapping[Unit, Rule], trial: Trial) -> None:
        units = list(rules)
        for refusal in trial.outcome.probe.refusals:
            unit = units[refusal.rule]
            self._subject.trials.blame(trial, unit.name)
            for group in self._groups:
                if unit in group.tuned:
                    option = self._options[unit].index(rules[unit].steps[refusal.step])
                    group.search.ban(group.tuned.index(unit), option, "refused")


def _idle(rules: Mapping[Unit, Rule], but: Sequence[Unit]) -> dict[Unit, Rule]:
    return {
        unit: Rule(rule.match, (Sizes(),), clock=rule.clock)
        for unit, rule in rules.items()
        if unit not in but
    }
