import pytest

from gridwright.errors import GridwrightError
from gridwright.formats import text

SAMPLE = 'name = "café"\nunit = "µs"\n'


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_way_of_saving_reads_the_same(tmp_path, encoding, ending):
    path = tmp_path / "study.toml"
    path.write_bytes(SAMPLE.replace("\n", ending).encode(encoding))
    assert text.read_text(path) == SAMPLE


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x7fELF\x02\x01\x01\0\0", "binary data"),
        (SAMPLE.encode("utf-16")[:-1], "not valid utf-16"),
        (b"x" * 101, "larger than the limit"),
    ],
)
def test_what_is_not_text_is_refused(tmp_path, data, cause):
    path = tmp_path / "study.toml"
    path.write_bytes(data)
    with pytest.raises(GridwrightError, match=f"study.toml: .*{cause}"):
        text.read_text(path, 100)
