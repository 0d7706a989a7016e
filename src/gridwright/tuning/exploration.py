"""Proposes, screens and searches the changes to one workload, largest possible gain first."""

from collections.abc import Sequence
from contextlib import closing, suppress

from gridwright.running.budget import Budget, OutOfTimeError
from gridwright.tuning.change import KernelChange
from gridwright.tuning.combining import Combiner
from gridwright.tuning.few_runs import HANDFUL, RUNS_WITH_PAIRS, Thrift
from gridwright.tuning.in_run.rounds import USUAL_ROUNDS
from gridwright.tuning.in_run.search import FEWEST_ROUNDS, InRunSearch, Winner
from gridwright.tuning.optimization import Optimization, Proposal, Screened
from gridwright.tuning.options import TuneOptions
from gridwright.tuning.profile import ProfiledProgram
from gridwright.tuning.replaying import Replayer
from gridwright.tuning.sites import group_sites
from gridwright.tuning.verify import Changes, Gate
from gridwright.tuning.whole_runs import WholeRunSearch
from gridwright.verification.verifiers import NO_RESULTS

_PLENTY = 1000  # runs
_ENOUGH_RUNS = 30  # with fewer, screening by whole runs may be put off
_SHARE_FOR_SEARCHING = 0.25  # of the kernels' time; screening gets the rest
_OVERSHOOT = 0.25  # of a run: screening that is stopped ends a little late
_LEAST_SHARE, _MOST_SHARE = 0.2, 0.5  # of the time, kept for the side with the smaller bound
_RUNS_A_PROPOSAL = 2
_LARGE_GAIN = 1.3
_MAJOR_SHARE = 0.4  # of the time in the sites that have proposals
_KEPT_A_PROPOSAL = 4  # of `--starts`: it is tried alone, and beside the rest
_TWO_ROUNDS = 2  # one to look around, and one to choose among the leaders
_FINALISTS, _RUNOFF_RUNS = 4, 12
_LATER_RUNS = 13  # to verify and confirm; only for showing the time left


class Explorer:
    """`explore` may be called again with more time, and then goes on where it stopped."""

    def __init__(
        self,
        program: ProfiledProgram,
        optimizations: Sequence[type[Optimization]],
        options: TuneOptions,
        *,
        with_knobs: bool = False,
    ) -> None:
        """`with_knobs`: the program is run with changed knobs, which gain by themselves."""
        self.program, self.gate = program, Gate(program)
        self.in_run = InRunSearch(program, options.seed)
        self.whole_runs = WholeRunSearch(program, options.runs)
        self.screened: dict[Proposal, Screened] = {}
        self.outcomes: dict[Proposal, Changes] = {}  # what helped, of those that take whole runs
        self.tried_on: dict[Proposal, Changes] = {}  # for changes that were tried on top of others
        self.best: Changes = ()
        self._options, self._with_knobs = options, with_knobs
        self._proposed = {
            each: each.propose() for each in (kind(program) for kind in optimizations)
        }
        if program.thrift is Thrift.NO_PAIRS and not all(p.goes_last for p in self.proposals):
            self.screened = {p: _too_costly(p.kind) for p in self.proposals if p.goes_last}

    @property
    def proposals(self) -> list[Proposal]:
        return [proposal for own in self._proposed.values() for proposal in own]

    def unfinished(self) -> list[Proposal]:
        return [proposal for proposal in self.proposals if not self._is_finished(proposal)]

    def explore(self, budget: Budget) -> None:
        pending = self.unfinished()
        on_kernels = _bound_of_sites(pending)
        elsewhere = [proposal for proposal in pending if not proposal.site]
        on_the_rest = sum(proposal.bound for proposal in elsewhere)
        smaller = min(on_kernels, on_the_rest) / max(on_kernels + on_the_rest, 1e-9)
        kept = min(max(smaller, _LEAST_SHARE), _MOST_SHARE) * budget.left if smaller else 0.0
        last = _RUNS_A_PROPOSAL * sum(proposal.goes_last for proposal in pending)
        hurried = self._is_hurried(elsewhere, budget)
        if on_kernels >= on_the_rest:
            needed = ((_RUNS_A_PROPOSAL + 1) * len(elsewhere) + 1) * self.program.run_cost
            self._tune_kernels(budget.keeping(min(kept, needed)), hurried=hurried)
            self._tune_by_whole_runs(budget)
        else:
            self._tune_by_whole_runs(budget.keeping(kept))
            combining = self.program.run_cost * (last + any(self.outcomes.values()))
            self._tune_kernels(budget.keeping(min(combining, budget.left / 2)), hurried=hurried)
        self._combine(budget)
        self._require_some_check()

    def explore_kernels(self, budget: Budget) -> None:
        self._tune_kernels(budget, hurried=False)
        self._combine(budget)
        self._require_some_check()

    def expected_speedup(self, verified: Changes) -> float:
        if measured := self.whole_runs.speedup(verified):
            return measured
        before, after = (
            self.program.recorded.outcome.value,
            self.gate.passed[verified].outcome.value,
        )
        return self.program.baseline.job.objective.speedup(before or 1.0, after or 1.0)

    def _is_hurried(self, elsewhere: Sequence[Proposal], budget: Budget) -> bool:
        """Whether screening by whole runs would take the time of other changes that need them."""
        if self._options.runs or self.program.spec.short_command:
            return False
        is_short = budget.runs(self.program.run_cost, _ENOUGH_RUNS) < _ENOUGH_RUNS
        return is_short and not all(proposal.goes_last for proposal in elsewhere)

    def _require_some_check(self) -> None:
        """It would be misleading to report no gain where no change could have been checked."""
        program = self.program
        if not (program.shows_results or program.shared(Replayer).originals or self.unfinished()):
            program.baseline.check.require_results()

    def _is_finished(self, proposal: Proposal) -> bool:
        if (screened := self.screened.get(proposal)) is None:
            return False
        if not screened.changes:
            return True
        return (
            proposal.site not in self.in_run.waiting if proposal.site else proposal in self.outcomes
        )

    def _screen(
        self, wanted: Sequence[Proposal], budget: Budget, *, hurried: bool = False
    ) -> dict[Proposal, Screened]:
        """When `hurried`, whole runs are spent only if much of the possible gain needs them."""
        found: dict[Proposal, Screened] = {}

        def waiting(proposals: Sequence[Proposal]) -> list[Proposal]:
            own = (p for p in proposals if p in wanted and not (p in self.screened or p in found))
            return sorted(own, key=lambda proposal: -proposal.bound)

        with closing(self.program.shared(Replayer)):
            for optimization, proposals in self._proposed.items():
                if own := waiting(proposals):
                    found |= optimization.screen(own, budget)
            is_major = _bound_of_sites(waiting(wanted)) >= _MAJOR_SHARE * _bound_of_sites(wanted)
            if is_major or not hurried:
                for optimization, proposals in self._proposed.items():
                    found |= optimization.screen_by_runs(waiting(proposals), budget)
            with suppress(OutOfTimeError):
                self._build_on_each_other(found, budget)
        for proposal, screened in found.items():
            if screened.checked_in_memory:
                self.gate.checked_in_memory.update(screened.changes)
            elif screened.changes and not self.program.shows_results:
                found[proposal] = Screened(reason=f"it could not be verified, as {NO_RESULTS}")
        self.screened |= found
        return found

    def _build_on_each_other(self, found: dict[Proposal, Screened], budget: Budget) -> None:
        for optimization, proposals in self._proposed.items():
            for own in filter(found.__contains__, proposals):
                rivals = [
                    found[each] for each in found if each.site is own.site and each is not own
                ]
                if own.site and (others := [c for each in rivals for c in each.changes]):
                    found[own] = optimization.build_on(own.site, found[own], others, budget)

    def _tune_kernels(self, budget: Budget, *, hurried: bool) -> None:
        cost, search = self.program.run_cost, self.in_run
        rounds = budget.share(_SHARE_FOR_SEARCHING).runs(cost, self._options.runs or USUAL_ROUNDS)
        for_searching = min((max(rounds, 1) + _OVERSHOOT) * cost, budget.left / 2)
        on_kernels = [proposal for proposal in self.proposals if proposal.site]
        found = self._screen(on_kernels, budget.keeping(for_searching), hurried=hurried)
        for proposal, screened in found.items():
            if proposal.site and screened.changes:
                changes = [each for each in screened.changes if isinstance(each, KernelChange)]
                search.add(proposal.site, changes)
        waiting = set(search.waiting)
        groups = [group for group in self.program.groups if waiting.intersection(group)]
        in_memory = all(
            s.checked_in_memory for p, s in self.screened.items() if p.site and s.changes
        )
        if self.program.thrift is Thrift.NO_PAIRS and not in_memory:
            budget = budget.keeping(cost)  # the winner needs a run of its own to verify it
        if not groups or not self.whole_runs.runs_left(1) or not budget.runs(cost, 1):
            return
        # The baseline's traces show these groups untuned, so their search starts from there.
        search.winner = {s: c for s, c in search.winner.items() if not any(s in g for g in groups)}
        wanted = search.prepare(groups, self.program.traces, needs_output=not in_memory)
        if self.program.thrift is Thrift.NO_PAIRS:
            wanted = min(wanted, max(HANDFUL - 1 - len(self.program.trials.done), _TWO_ROUNDS))
        self._run_rounds(wanted and self._runs_for_kernels(self._options.runs or wanted), budget)
        if self.program.thrift is not Thrift.NO_PAIRS:
            with suppress(OutOfTimeError):
                self._search_new_overlaps(budget)

    def _runs_for_kernels(self, wanted: int) -> int:
        """Under `--starts`, up to half of the runs are kept for changes that take whole ones."""
        if not self._options.runs:
            return wanted
        left = self.whole_runs.runs_left(self._options.runs)
        waiting = sum(not proposal.site for proposal in self.unfinished())
        return min(wanted, left - min(left // 2, _KEPT_A_PROPOSAL * waiting))

    def _run_rounds(self, wanted: int, budget: Budget) -> None:
        search = self.in_run
        rounds = max(budget.runs(self.program.run_cost, wanted), min(wanted, 1))
        rounds = self.whole_runs.runs_left(rounds)
        self.program.trials.expect(rounds + _LATER_RUNS)
        runoff = search.has_windows and rounds >= 2 * _RUNOFF_RUNS
        search.run(rounds - runoff * _RUNOFF_RUNS, budget)
        if runoff:
            # Tracing slows each launch call. A program with many host threads then waits for its
            # host sooner than it really would, which hides the last few percent of the GPU's gain.
            finalists: dict[Changes, Winner] = {
                tuple(each.values()): each for each in search.finalists(_FINALISTS)
            }
            if len(finalists) > 1:
                search.winner = finalists[self.whole_runs.best_of(list(finalists), budget)]

    def _search_new_overlaps(self, budget: Budget) -> None:
        """Smaller launches can make kernels overlap that never did, so those are tuned again."""
        program, search = self.program, self.in_run
        allowed = self._runs_for_kernels(budget.runs(program.run_cost, _PLENTY) - 1)
        if len(self.program.groups) < 2 or allowed < FEWEST_ROUNDS:
            return
        if not (changes := self.gate.verify(tuple(search.winner.values()), budget)):
            return
        self._forget_dropped()
        trace = program.trials.recording(self.gate.passed[changes])
        home = {site: number for number, group in enumerate(self.program.groups) for site in group}
        merged = [
            group
            for group in group_sites(trace, program.sites)
            if len({home[site] for site in group}) > 1
            and not search.winner.keys().isdisjoint(group)
        ]
        if merged:
            program.trials.listener.tell(
                "The changes make more kernels overlap; tuning them together"
            )
            search.prepare(merged, [trace])
            self._run_rounds(FEWEST_ROUNDS, budget)

    def _forget_dropped(self) -> None:
        for site, change in list(self.in_run.winner.items()):
            if reason := self.gate.dropped.get(change):
                self.in_run.drop(site, reason)

    def _tune_by_whole_runs(self, budget: Budget) -> None:
        """Every proposal is tried once before any is refined."""
        waiting = [proposal for proposal in self.unfinished() if not proposal.site]
        self._screen([proposal for proposal in waiting if proposal.changes], budget)
        # Screening the others may take as long as many runs.
        waiting.sort(key=lambda proposal: (not proposal.changes, -proposal.bound))
        self.program.trials.expect(_RUNS_A_PROPOSAL * len(waiting) + _LATER_RUNS)
        with suppress(OutOfTimeError):
            for proposal in waiting:
                self._screen([proposal], budget)
                if (first := self._first_change(proposal)) and not proposal.goes_last:
                    helps = self.whole_runs.beats(first, (), budget)
                    self.outcomes[proposal] = first if helps else ()
            spare = budget.share(0.5)  # combining them matters more
            for proposal in filter(self.outcomes.get, waiting):
                for change in self.screened[proposal].changes[1:]:
                    if self.whole_runs.beats((change,), self.outcomes[proposal], spare):
                        self.outcomes[proposal] = (change,)

    def _combine(self, budget: Budget) -> None:
        self._forget_dropped()
        last = [proposal for proposal in self.proposals if proposal.goes_last]
        for proposal in self.tried_on:  # the rest may have changed since
            self.outcomes[proposal] = ()
        for proposal in last:
            self.outcomes.pop(proposal, None)
        combiner = Combiner(self.whole_runs, self.gate, budget)
        parts = [part for part in map(combiner.passing, self.outcomes.values()) if part]
        parts.sort(key=lambda part: -(self.whole_runs.speedup(part) or 1.0))
        if kernels := combiner.passing(tuple(self.in_run.winner.values())):
            parts = self._with_kernels(parts, kernels, combiner, budget)
        combiner.best = parts[0] if parts else ()
        with suppress(OutOfTimeError):
            for part in parts[1:]:
                combiner.add(part)
            for proposal in last:
                self._try_on_top(proposal, combiner)
            for proposal in self._worth_another_try(combiner.best):
                self._try_on_top(proposal, combiner)
        self.best = combiner.best

    def _try_on_top(self, proposal: Proposal, combiner: Combiner) -> None:
        if change := self._first_change(proposal):
            # One that the gate has dropped counts as having helped, so its reason is told.
            unhelpful = self.gate.allowed(change) and not combiner.add(change, surely=True)
            self.outcomes[proposal] = () if unhelpful else change
            self.tried_on[proposal] = combiner.best

    def _worth_another_try(self, best: Changes) -> list[Proposal]:
        """A saving that noise hid in the untuned time is a larger share of what is left of it."""
        in_run = self.in_run.progress[-1] if best and self.in_run.progress else 1.0
        if (self.whole_runs.speedup(best) or in_run) < _LARGE_GAIN:
            return []
        unhelpful = [p for p, helped in self.outcomes.items() if not (helped or p.goes_last)]
        return [each for each in unhelpful if self.whole_runs.may_help(self._first_change(each))]

    def _first_change(self, proposal: Proposal) -> Changes:
        return tuple(self.screened.get(proposal, Screened()).changes[:1])

    def _with_kernels(
        self, parts: list[Changes], kernels: Changes, combiner: Combiner, budget: Budget
    ) -> list[Changes]:
        """Alone, the kernels' changes need no whole run: confirmation will judge them."""
        if not parts and not self._with_knobs:
            return [kernels]
        try:
            while not self.whole_runs.beats(kernels, (), budget):
                if (passing := combiner.passing(kernels)) in (kernels, ()):
                    return parts
                kernels = passing
            gain = self.whole_runs.speedup(kernels) or 1.0
        except OutOfTimeError:
            gain = self.in_run.progress[-1]
        better = [part for part in parts if (self.whole_runs.speedup(part) or 1.0) > gain]
        return [*better, kernels, *parts[len(better) :]]


def _bound_of_sites(proposals: Sequence[Proposal]) -> float:
    """Several proposals for one site can save its time only once."""
    return sum({each.site: each.bound for each in proposals if each.site}.values())


def _too_costly(kind: str) -> Screened:
    return Screened(
        reason="it seldom gains much, and takes whole runs, of which there is room for few. "
        f"--only {kind} tries it, and so does a budget of {RUNS_WITH_PAIRS} runs"
    )
