"""Small copies to the host that a kernel makes, in place of the copy engine."""

from msgspec.structs import replace

from gridwright.trace.probe_report import ProbeReport
from gridwright.tuning.change import Change, RunSetup


class CopyByKernel(Change, frozen=True):
    kind = "small-copies"
    reorders_work = True

    def apply(self, setup: RunSetup) -> None:
        setup.schedule = replace(setup.schedule, small_copies=True)

    def took_effect(self, probe: ProbeReport) -> bool:
        return bool(probe.counters.get("small copies"))

    def describe(self) -> str:
        return "small copies to the host made by a kernel, where they follow one"

    def in_source(self) -> str:
        return (
            "have a kernel write the result into memory from cudaMallocHost, and call "
            "cudaStreamSynchronize in place of the copy"
        )
