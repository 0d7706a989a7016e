import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridwright.errors import GridwrightError
from gridwright.formats.editing import SavedText
from gridwright.formats.o2 import Bounds, gpu_type_for, parse, read_o2, values_for

SAMPLES = Path(__file__).parent / "samples"
FORMS = ["o2.h", "o2.csv", "o2.json"]
MI100 = {"Fit": Bounds(128, 4, 240), "Scan": Bounds(64, 2), "Refit": Bounds(128, 4, 240)}
AMPERE = {"Fit": Bounds(256), "Scan": Bounds(64), "Refit": Bounds(256)}


def all_bounds(path, architecture):
    values = read_o2(path, architecture)
    return {kernel: values.bounds(kernel) for kernel in values.kernels}


def saved(tmp_path, text, encoding="utf-8"):
    (tmp_path / "parameters").write_bytes(text.encode(encoding))
    return tmp_path / "parameters"


@pytest.mark.parametrize("form", FORMS)
def test_each_architecture_gets_its_own_values_then_the_defaults(form):
    assert all_bounds(SAMPLES / form, "gfx908") == all_bounds(SAMPLES / form, "mi100") == MI100
    assert all_bounds(SAMPLES / form, "sm_86") == AMPERE
    assert read_o2(SAMPLES / form, "default").bounds("krnl_Fit") == Bounds(256)
    assert read_o2(SAMPLES / form, "AMPERE").numbers("GPUCA_PAR_UNROLL") == (4,)
    with pytest.raises(GridwrightError, match=r"no values for HOPPER\. Name one of MI100, AMPERE"):
        read_o2(SAMPLES / form, "sm_90")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_files_as_people_save_them(tmp_path, form, encoding, ending):
    path = saved(tmp_path, (SAMPLES / form).read_text().replace("\n", ending), encoding)
    assert all_bounds(path, "MI100") == MI100
    assert SavedText.read(path).encoded() == path.read_bytes()


def test_a_table_from_a_spreadsheet(tmp_path):
    text = "Sizes;;\n\nAMPERE;ARCHITECTURE;Default;Notes\n;;;new\n"
    text += ';lb:;\n# old\n[64, 2]; Fit ;1\n;Scan;"128.0"\n'
    assert all_bounds(saved(tmp_path, text), "sm_80") == {"Fit": (64, 2, 0), "Scan": (128, 1, 0)}


def test_a_flat_header_suits_any_architecture(tmp_path):
    path = saved(tmp_path, "#define GPUCA_LB_Fit (2 * WAVE), 3u\n#define WAVE 64")
    assert all_bounds(path, "gfx90a") == {"Fit": Bounds(128, 3)}


def test_gpu_types_follow_the_file():
    assert gpu_type_for("gfx90a:sramecc+", []) == "MI210"
    assert gpu_type_for("gfx90a", ["VEGA", "MI2xx"]) == "MI2xx"
    assert [gpu_type_for(a, []) for a in ("sm_89", "sm_120", "gfx1100", "gfx942")] == [
        "ADA",
        "BLACKWELL",
        "RDNA",
        "MI300",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n#define GPUCA_LB_Fit ELSEWHERE", "line 2: GPUCA_LB_Fit is `ELSEWHERE`"),
        ("#define GPUCA_LB_Fit GPUCA_LB_Fit GPUCA_LB_Fit", "expected whole numbers"),
        ("#define GPUCA_LB_Fit 0", "expected threads"),
        ("#define GPUCA_LB_Fit 64, 1, 2, 3", "expected threads"),
        ("#define GPUCA_LB_Other 64", "has no GPUCA_LB_Fit"),
        ("#ifdef GPUCA_GPUCODE\n", "line 1: has no #endif"),
        ("#if GPUCA_X(1)\n#endif", "line 1: cannot tell"),
        ("Architecture,default\nLB:\nFit,[64, 2]", "line 3: the cells do not fit"),
        ('Architecture,default\nLB:\nFit,"1,024"', "line 3: GPUCA_LB_Fit is"),
        ("Architecture;default\nLB:\nFit;1.024", "line 3: GPUCA_LB_Fit is"),
        ('Architecture,default\nLB:\nFit,"[64, 2]', "line 3: a quotation mark"),
        ("Architecture,default\nLB:\nFit,1\nFit,2", "line 4: a second row"),
        ("Architecture,default\nFit,1", "line 2: this row has values, but no CORE:"),
        ('{"LB": {"Fit": {"default": 1,\n"default": 2}}}', "line 2: default is there twice"),
        ('{"LB": {"Fit": 64}}', "expected an object"),
        ('{"LB": {', "line 1: not JSON"),
        ("Dear all,", "not a parameter file of O2"),
    ],
)
def test_faults_are_named_with_their_place(tmp_path, text, message):
    with pytest.raises(GridwrightError, match=message):
        read_o2(saved(tmp_path, text), "default").bounds("Fit")


@pytest.mark.parametrize("form", FORMS)
@given(st.integers(0, 800), st.integers(0, 30), st.text('",[]{}#\\\n/*(!1a ', max_size=4))
def test_damage_gives_sound_values_or_a_message(form, at, lost, junk):
    text = (SAMPLES / form).read_text()
    at %= len(text)
    with contextlib.suppress(GridwrightError):
        values = values_for(
            parse(SavedText(Path(form), text[:at] + junk + text[at + lost :])), "MI100"
        )
        assert all(1 <= values.bounds(kernel).threads <= 1024 for kernel in values.kernels)
