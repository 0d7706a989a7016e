import gzip
import json

import pytest

from gridwright.errors import GridwrightError
from gridwright.formats.landscape import read_landscape

INDEX = {
    "device": "Card",
    "architecture": "sm_90",
    "sm_count": 4,
    "default": {"grid": 8, "block": 64},
    "groups": [{"name": "pair", "kernels": ["a", "b"], "file": "pair.csv"}],
}
HEADER = "a.grid,a.block,b.grid,b.block,span_ns\n"
TABLE = HEADER + "8,64,8,64,100\n4,64,8,32,70\n8,64,8,64,110\n"


def write(folder, table=TABLE, **changes):
    (folder / "landscape.json").write_text(json.dumps(INDEX | changes))
    (folder / "pair.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    return folder


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        gzip.compress(TABLE.encode()),
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "span_ns,b.grid,b.block,a.grid,a.block\n100,8,64,8,64\n\n70,8,32,4,64\n110,8,64,8,64",
        TABLE.encode("utf-16"),
        "sep=;\nMeasured today;;\n"
        + TABLE.upper().replace(",", ";").replace("70", "70,0")
        + ";;;;",
        TABLE.replace(",", "\t").replace("\n", "\ta note\t\n \n"),
    ],
    ids=["plain", "compressed", "windows", "reordered", "powershell", "spreadsheet", "annotated"],
)
def test_observations_are_gathered_by_setting(tmp_path, table):
    landscape = read_landscape(write(tmp_path, table))
    (group,) = landscape.groups
    assert (landscape.device, landscape.architecture, landscape.sm_count) == ("Card", "sm_90", 4)
    assert group.options == (((4, 64), (8, 64)), ((8, 32), (8, 64)))
    assert group.default == (1, 1)
    spans = {setting: list(spans) for setting, spans in group.observations.items()}
    assert spans == {(0, 0): [70], (1, 1): [100, 110]}


@pytest.mark.parametrize(
    "row",
    ["8,64,8,64", "8,64,8,64,1,1", "8,64,8,x,1", "8,64,8,64,nan", "8,0,8,64,1", "8.5,1,1,1,1"],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row):
    with pytest.raises(GridwrightError, match=r"pair\.csv, line 6:"):
        read_landscape(write(tmp_path, f"{TABLE}\n{row}\n8,64,8,64,1\n"))


@pytest.mark.parametrize(
    ("table", "changes", "cause"),
    [
        ("", {}, "column 'a.grid'"),
        (HEADER, {}, "no rows"),
        (gzip.compress(TABLE.encode())[:-9], {}, "copy the file again"),
        (b"\xff\xfe\x00", {}, "save the file as UTF-8"),
        (HEADER.replace(",", ";") + "8;64;8;64;1.234", {}, "line 2: .* no thousands separators"),
        (TABLE, {"default": {"grid": 4, "block": 64}}, "no row has the default size"),
        (TABLE, {"sm_count": 0}, "sm_count"),
        (TABLE, {"groups": []}, "groups"),
        (TABLE, {"groups": INDEX["groups"] * 2}, "'a' is listed twice"),
        (TABLE, {"groups": [INDEX["groups"][0] | {"file": "gone.csv"}]}, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_folder_is_refused_with_its_cause(tmp_path, table, changes, cause):
    with pytest.raises(GridwrightError, match=cause):
        read_landscape(write(tmp_path, table, **changes))


def test_a_folder_without_an_index_is_refused(tmp_path):
    with pytest.raises(GridwrightError, match=r"landscape\.json: No such file"):
        read_landscape(tmp_path)


def test_the_measured_pipeline_is_read_whole(shared):
    groups = read_landscape(shared / "landscapes" / "pipeline_16").groups
    assert [len(group.kernels) for group in groups] == [1, 1, 3, 1, 4, 1, 1]
    assert sum(map(len, groups[4].observations.values())) == 104_976
