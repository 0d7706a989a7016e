import csv

import pytest
import trace_samples as samples
from analysis.made_up import Program

from gridwright import read_trace
from gridwright.vendors.device import Device
from gridwright.vendors.occupancy import occupancy

ADD = "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int)"
MULTIPLY = "cupy_multiply__float32_float32_float32"


def repeating(*names, length=100, architecture="sm_90", **launch):
    program = Program("amd" if architecture.startswith("gfx") else "nvidia", architecture)
    launch = {"blocks": 8000, "registers": 32, "static_shared": 0, **launch}
    for turn, name in enumerate((names or ("step",)) * 10):
        program.kernel(name, turn * length, (turn + 1) * length, **launch)
    return program


@pytest.mark.parametrize(
    ("launch", "counters", "bound", "words"),
    [
        ({}, {"throughput": 10, "memory": 0.9, "dram": 0.9}, "memory", "DRAM at 90% of the peak"),
        ({}, {"throughput": 96, "memory": 0.96, "dram": 0.1}, "memory", "caches or shared"),
        ({}, {"throughput": 85, "memory": 0.1, "fp64": 0.85}, "arithmetic", "FP64 arithmetic at"),
        ({"registers": 232}, {"throughput": 90, "tensor": 0.9}, "arithmetic", "tensor cores at"),
        ({}, {"throughput": 5, "memory": 0.2}, "latency", "arithmetic at 5% of the peak"),
        ({}, {"throughput": 3, "memory": 0.09, "tensor": 0.001}, "latency", "arithmetic at 3%"),
        ({}, {"throughput": 3, "memory": 0.04, "dram": 0.001}, "latency", "memory system at 4%"),
        ({"blocks": 1}, {"throughput": 1, "memory": 0}, "latency", "1 block for 100 SMs"),
        ({"registers": 255}, {"throughput": 30, "memory": 0.3}, "occupancy", "255 registers"),
        ({"static_shared": 100_000}, {"throughput": 9, "memory": 0.3}, "occupancy", "allow 25%"),
        ({}, {"throughput": 30}, None, "Unclear"),
        ({"registers": 232}, None, None, "232 registers a thread allow 12% occupancy"),
        ({"blocks": 840}, None, None, "the last of its 2 waves is 5% full"),
        ({"local_bytes": 3000}, None, None, "spills 3,000 bytes"),
        ({"length": 2}, None, "latency", "too short"),
    ],
)
def test_the_bound_is_named_with_its_evidence(launch, counters, bound, words):
    program = repeating(**launch)
    (limit,) = (program.sample("step", **counters) if counters else program).summary().limits
    assert (limit.bound, words in limit.evidence) == (bound, True), limit.evidence


def test_the_counters_of_one_size_never_serve_another():
    program = repeating("step", "other").kernel(
        "step", -50, -40, 1, 16, registers=32, static_shared=0
    )
    program.sample("step", lockstep=0.5, memory=0.01, blocks=1, threads=16)
    summary = program.sample("other", blocks=8000, threads=256).summary()
    assert [(k.resource_percent, k.lockstep) for k in summary.kernels] == [(None, None), (100, 1)]
    assert (summary.findings, summary.limits[0].memory) == ([], None)
    assert "only 0% of step's time" in summary.notes[1]


def test_each_size_counts_with_its_own_counters():
    program = repeating("step", "other")
    for turn in range(30):
        program.kernel("step", -50 + turn, -49 + turn, 1, 16, registers=32, static_shared=0)
    program.sample("step", cycles=1, blocks=1, threads=16)
    program.sample("step", cycles=97, blocks=8000, threads=256)
    kernels = program.sample("other", cycles=100, blocks=8000, threads=256).summary().kernels
    assert [kernel.resource_percent for kernel in kernels] == pytest.approx([50, 50])


@pytest.mark.parametrize(
    "file", ["recorded/ncu_raw.csv", "public/ncu-raw-csv/decode_attention.csv"]
)
def test_occupancy_and_waves_agree_with_nsight_computes(shared, file):
    limits = read_trace(shared / "traces" / file).summary().limits
    with (shared / "traces" / file).open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))[1:]
    for limit in limits:
        row = next(row for row in rows if limit.kernel in row["Kernel Name"])
        theirs = float(row["sm__maximum_warps_per_active_cycle_pct"]) / 100
        assert limit.possible_occupancy == pytest.approx(theirs, abs=0.001)
        assert limit.waves == pytest.approx(
            float(row["launch__waves_per_multiprocessor"]), abs=0.01
        )
    assert limits


@pytest.mark.parametrize(
    ("architecture", "launch", "expected"),
    [
        ("sm_90", (256, 33, 0), (6, 0.75, "registers")),
        ("sm_90", (32, 16, 0), (32, 0.5, "block size")),
        ("sm_86", (128, 32, 49_152), (2, 1 / 6, "shared memory")),
        ("gfx942:sramecc+", (256, 168, 0), (3, 0.375, "registers")),
        ("sm_90", (1024, 255, 0), None),
        ("sm_999", (256, 32, 0), None),
    ],
)
def test_occupancy(architecture, launch, expected):
    assert occupancy(Device("nvidia", architecture=architecture), *launch) == expected


def test_amds_counters_name_the_bound(tmp_path):
    header = "Index KernelName grd wgr scr BeginNs EndNs VALUBusy MemUnitBusy FETCH_SIZE WRITE_SIZE"
    times = samples.BOOT, samples.BOOT + 1_024_000
    rows = [
        [0, "stream", 1 << 20, 256, 0, *times, 4, 93, 900_000, 300_000],
        [1, "solve", 1 << 20, 256, 512, *times, 88, 9, 10, 10],
    ]
    (tmp_path / "results.csv").write_bytes(samples.table(header.split(), *rows))
    summary = read_trace(tmp_path / "results.csv").summary()
    assert [limit.bound for limit in summary.limits] == ["memory", "arithmetic"]
    assert "DRAM moves 1,200 GB/s" in summary.limits[0].evidence
    assert [(f.id, f.kernels) for f in summary.findings] == [("register-spills", ["solve"])]


def test_amds_peak_bandwidth_comes_from_the_architecture():
    program = repeating(architecture="gfx90a").sample("step", throughput=5, dram_rate=1.3e12)
    (limit,) = program.summary().limits
    assert (limit.bound, limit.dram) == ("memory", pytest.approx(0.79, abs=0.01))


def test_ncus_details_give_the_excess_sectors_in_words(tmp_path):
    rule = "resulting in a total of 300 excessive sectors (75% of the total 400 sectors). Check"
    header = ["ID", "Process ID", "Kernel Name", "Metric Name", "Metric Unit", "Metric Value"]
    rows = [
        [0, 1, "gather", "Duration", "us", "50", ""],
        [0, 1, "gather", "Memory Throughput", "%", "81.5", ""],
        [0, 1, "gather", "Memory Throughput", "Gbyte/s", "535.2", ""],
        [0, 1, "gather", "", "", "", rule],
    ]
    (tmp_path / "a.csv").write_bytes(samples.table([*header, "Rule Description"], *rows))
    summary = read_trace(tmp_path / "a.csv").summary()
    assert (summary.limits[0].memory, summary.limits[0].dram_bytes_per_second) == (0.815, 535.2e9)
    assert [(f.id, f.gain_ns) for f in summary.findings] == [("uncoalesced-access", 37_500)]


def test_spills_are_a_finding_that_promises_no_saving():
    finding = repeating(registers=255, local_bytes=3000).findings()["register-spills"]
    assert (finding.at_stake, finding.kernels) == (True, ["step"])
    assert "255 registers a thread, and it spills 3,000 bytes" in finding.evidence


@pytest.mark.parametrize(
    "program",
    [
        repeating(local_bytes=32),
        repeating(local_bytes=3000).sample("step", local_traffic=0.001),
        repeating("ampere_fp16_s16816gemm_fp16_64x64_ldg8_tn", local_bytes=3000),
        repeating().sample("step", memory=0.9, excess_traffic=0.1),
        repeating().sample("step", throughput=90, memory=0.1, excess_traffic=0.8),
        repeating("void cutlass::Kernel<cutlass_80_tensorop_s1688gemm_64x64_16x6_nn_align4>(P)"),
        repeating("ampere_sgemm_128x64_nn", architecture="sm_61"),
        repeating("Cijk_Ailk_Bjlk_SB_Bias_MT64x64x16_MI16x16x1_SN", architecture="gfx90a"),
        repeating(ADD, MULTIPLY, "product"),
        repeating("triton_poi_fused_add_0", "loop_add_fusion", "cupy_sum"),
    ],
)
def test_lookalikes_of_the_kernels_faults(program):
    assert program.findings() == {}


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("ampere_sgemm_128x64_nn", "sm_80"),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize64x64x8_stage3_ffma_aligna4", "sm_90"),
        ("void cutlass::Kernel2<cutlass_80_simt_sgemm_128x64_8x5_nn_align1>(P)", "sm_90"),
        ("Cijk_Ailk_Bljk_SB_MT64x64x16_SN_APM1", "gfx90a"),
    ],
)
def test_fp32_products_leave_the_tensor_cores_unused(name, architecture):
    findings = repeating(name, "other", architecture=architecture).findings()
    assert "50% of kernel time" in findings["tensor-cores-unused"].evidence


def test_a_chain_could_shrink_to_its_longest_kernel():
    finding = repeating(ADD, MULTIPLY, ADD, "product").findings()["fusable-kernels"]
    assert (finding.gain_ns, "10 chains of up to 3" in finding.evidence) == (2_000_000, True)


def test_kernels_that_overlap_cannot_save_more_than_the_time_that_passed():
    program = Program()
    for stream in range(8):
        program.kernel("ampere_sgemm_128x64_nn", 0, 1600, stream=stream)
    assert program.findings()["tensor-cores-unused"].gain_ns == 1_500_000
