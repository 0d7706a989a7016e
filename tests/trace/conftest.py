import pytest

from gridwright.trace.reading import read_trace


@pytest.fixture
def read(tmp_path):
    """Reads bytes as files whose names say nothing of their format."""

    def read_bytes(*contents):
        paths = [tmp_path / f"input{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        return read_trace(*paths)

    return read_bytes


@pytest.fixture
def folder(tmp_path):
    """Makes a folder of files, given by their paths within it."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "run" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return tmp_path / "run"

    return write
