"""Finds which grids and blocks are safe for each launch site."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from gridwright.errors import GridwrightError
from gridwright.formats.schedule import Sizes
from gridwright.optimizations.launch_sizes.by_replay import ReplayScreening, nominate
from gridwright.optimizations.launch_sizes.change import Resize
from gridwright.optimizations.launch_sizes.limits import ResizeLimits, list_options
from gridwright.optimizations.launch_sizes.resizes import for_a_plan
from gridwright.optimizations.launch_sizes.screening import WholeRunScreening
from gridwright.optimizations.launch_sizes.short_input import ShortInputScreening
from gridwright.running.budget import Budget, OutOfTimeError
from gridwright.tuning.eligibility import (
    MINOR,
    declared_class,
    is_asked_for,
    kernel_bound,
    why_no_faster,
)
from gridwright.tuning.optimization import Optimization, Proposal, Screened
from gridwright.tuning.profile import ProfiledProgram
from gridwright.tuning.replaying import NotReplayableError, Replayer
from gridwright.tuning.sites import LaunchSite
from gridwright.vendors.frameworks import fixed_size_compiler
from gridwright.verification.verifiers import NO_RESULTS

_NONE_FASTER = "no other safe size was faster in replay"
_NOT_WORTH_RUNS = "it could not be replayed, and is too small a share to spend whole runs on"


class LaunchSizes(Optimization):
    def __init__(self, program: ProfiledProgram) -> None:
        super().__init__(program)
        self._may_grow = not (program.spec.never_grow or program.no_zones)
        screening = ShortInputScreening if program.spec.short_command else WholeRunScreening
        self._whole_runs = screening(program, may_grow=self._may_grow)
        replayer = program.shared(Replayer)
        self._replays = ReplayScreening(replayer, program.device, may_grow=self._may_grow)
        self._need_runs: set[LaunchSite] = set()

    def propose(self) -> Sequence[Proposal]:
        program = self.program
        sites = [site for site in program.sites if not why_no_faster(program, site)]
        return [Proposal(Resize.kind, kernel_bound(program, site), site) for site in sites]

    def screen(self, proposals: Sequence[Proposal], budget: Budget) -> Mapping[Proposal, Screened]:
        """By the user's word where it was given, and else by replay."""
        program, sites = self.program, {each.site: each for each in proposals if each.site}
        replayer = program.shared(Replayer)
        program.trials.variants.read(site.key for site in sites)
        found: dict[LaunchSite, Screened] = {}
        unreplayable: list[LaunchSite] = []
        for site in sites:
            if launch_class := declared_class(program, site):
                found[site] = self._screened(
                    site, ResizeLimits.declared(site, launch_class, program.device)
                )
                continue
            try:
                found[site] = self._by_replay(replayer, site, budget)
            except NotReplayableError:
                if compiler := fixed_size_compiler(site.facts.symbol):
                    found[site] = Screened(reason=f"{compiler} compiled it for this one size")
                elif program.shows_results:
                    unreplayable.append(site)
                else:
                    found[site] = Screened(reason=f"it could not be replayed, and {NO_RESULTS}")
            except OutOfTimeError:
                continue
        named = any(is_asked_for(program, site) for site in unreplayable)
        if sum(site.share for site in unreplayable) < MINOR and not named:
            found |= dict.fromkeys(unreplayable, Screened(reason=_NOT_WORTH_RUNS))
        else:
            self._need_runs.update(unreplayable)
        return {sites[site]: screened for site, screened in found.items()}

    def screen_by_runs(
        self, proposals: Sequence[Proposal], budget: Budget
    ) -> Mapping[Proposal, Screened]:
        sites = {p.site: p for p in proposals if p.site and p.site in self._need_runs}
        if not sites:
            return {}
        self.program.shared(Replayer).close()
        limits = self._whole_runs.screen(list(sites), budget)
        return {sites[site]: self._screened(site, own) for site, own in limits.items()}

    def _by_replay(self, replayer: Replayer, site: LaunchSite, budget: Budget) -> Screened:
        limits = self._replays.classify(site, budget)
        options = self._options(site, limits)
        nominees = nominate(replayer, site, options, budget, crowded=self.program.is_crowded(site))
        screened = replace(self._screened(site, limits, nominees), checked_in_memory=True)
        if options and not nominees:
            return replace(screened, reason="; ".join(filter(None, [_NONE_FASTER, limits.limit])))
        return screened

    def _allows_growth(self, site: LaunchSite, limits: ResizeLimits) -> bool:
        """Blocks that wait for each other hang unless all fit at once, on any GPU of the plan's."""
        with suppress(GridwrightError):
            polls = self.program.trials.variants.kernel(site.key).may_wait_for_other_blocks
            if polls and not declared_class(self.program, site):
                return False
        return self._may_grow and limits.allows_growth

    def _options(self, site: LaunchSite, limits: ResizeLimits) -> list[Sizes]:
        device, may_grow = self.program.device, self._allows_growth(site, limits)
        return list_options(
            site, limits, device, crowded=self.program.is_crowded(site), may_grow=may_grow
        )

    def _screened(
        self, site: LaunchSite, limits: ResizeLimits, options: Sequence[Sizes] | None = None
    ) -> Screened:
        device, may_grow = self.program.device, self._allows_growth(site, limits)
        options = self._options(site, limits) if options is None else options
        return Screened(
            [for_a_plan(site, sizes, device, may_grow=may_grow) for sizes in options],
            limits.reason or limits.limit,
            launch_class=limits.launch_class(site),
        )
