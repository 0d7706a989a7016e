"""The same command goes on after an interruption, and never from measurements that are stale."""

import json
import resource
import shutil
import signal
import subprocess

import pytest
from sleeping_study import (
    PROGRAM,
    begin,
    finish,
    held_start,
    is_running,
    starts,
    trials,
    wait_for,
    write_study,
)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_only_the_trial_in_flight_repeats(gridwright, tmp_path, ending):
    write_study(tmp_path)
    (tmp_path / "hold-7").touch()
    tuner = begin(tmp_path)
    process = held_start(tmp_path, 7)[2]
    if ending == signal.SIGKILL:
        second = gridwright("tune", "study.toml", "-o", "out")
        assert (second.returncode, "another gridwright" in second.stderr) == (2, True)
    tuner.send_signal(ending)
    assert ("-o out" in tuner.communicate()[1]) == (ending != signal.SIGKILL)
    assert tuner.returncode == -ending
    wait_for(lambda: not is_running(process))
    kept = trials(tmp_path)
    (tmp_path / "hold-7").unlink()
    result, said = finish(begin(tmp_path))
    assert f"Resuming: {len(kept)} trials" in said
    assert trials(tmp_path)[: len(kept)] == kept
    assert result["knobs"] == {"size": 5}
    assert len(starts(tmp_path)) == result["starts"] + 2  # that one, and a fresh untuned run


def test_a_signal_from_outside_is_not_held_against_a_setting(tmp_path):
    write_study(tmp_path, program=PROGRAM + "[ $1 != 5 ] || ! mkdir once 2>&- || kill -TERM $$\n")
    assert finish(begin(tmp_path))[0]["knobs"] == {"size": 5}
    assert (tmp_path / "once").exists()


def test_every_kind_of_change_is_noticed_and_the_program_s_own_files_are_none(tmp_path):
    write_study(tmp_path, program=PROGRAM + '. ./part.sh; echo $$ > "$2"; ./helper\n')
    study = tmp_path / "study.toml"
    study.write_text(study.read_text().replace('"{size}"', '"{size}", "log.sh", "--in=events"'))
    for name in ("part.sh", "log.sh", "events"):
        (tmp_path / name).touch()

    def compile_library(value):
        source = f"int value() {{ return {value}; }}"
        command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-o", "libpart.so"]
        subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)

    compile_library(1)
    source = "int value(); int main() { value(); }"
    command = ["c++", "-xc++", "-", "-o", "helper", "-L.", "-lpart", "-Wl,-rpath,$ORIGIN"]
    subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    first, _ = finish(begin(tmp_path))
    again, said = finish(begin(tmp_path))
    assert (again, "afresh" in said) == (first, False)
    assert len(starts(tmp_path)) == first["starts"] + 1

    changes = {
        "libpart.so has changed": lambda: compile_library(2),
        "part.sh has changed": lambda: (tmp_path / "part.sh").write_text("true"),
        "events has changed": lambda: (tmp_path / "events").write_text("more"),
        "output has changed (8 instead of 7": lambda: (tmp_path / "data").write_text("8"),
        "study has changed": lambda: study.write_text(study.read_text().replace(", 8]", "]")),
    }
    for count, (message, change) in enumerate(changes.items(), 1):
        change()
        result, said = finish(begin(tmp_path))
        assert (message in said, "Resuming" in said) == (True, False), said
        assert len(trials(tmp_path)) == result["starts"]
        assert len(list(tmp_path.glob("out/earlier*/result.json"))) == count


def test_a_program_that_is_rebuilt_meanwhile_stops_the_tuning(tmp_path):
    write_study(tmp_path)
    (tmp_path / "hold-7").touch()
    tuner = begin(tmp_path)
    held_start(tmp_path, 7)
    with (tmp_path / "app.sh").open("a") as program:
        program.write("# edited\n")
    (tmp_path / "hold-7").unlink()
    assert "app.sh has changed while it was being tuned" in tuner.communicate()[1]
    assert 7 not in [trial["purpose"]["knobs"]["size"] for trial in trials(tmp_path)]


def file_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_journal_that_cannot_grow_is_taken_up_again(gridwright, tmp_path):
    write_study(tmp_path)
    full = gridwright("tune", "study.toml", "-o", "out", preexec_fn=file_limit(3000))
    assert (full.returncode, "trials so far are kept" in full.stderr) == (2, True)
    result, _ = finish(begin(tmp_path))
    assert len(starts(tmp_path)) == result["starts"] + 2


def test_a_recording_that_is_cut_short_or_deleted_is_made_again(gridwright, standin, tmp_path):
    def tune(**options):
        chosen = "--kernels", "summarise", "--objective", r"frame ([\d.]+)", standin.frames, "100"
        return gridwright("tune", "-o", "out", "--json", *chosen, env=standin.env, **options)

    full = tune(preexec_fn=file_limit(30_000))
    assert (full.returncode, "could not be written whole" in full.stderr) == (2, True)
    assert [trial["purpose"]["note"] for trial in trials(tmp_path)] == ["untuned"]
    first = json.loads(tune().stdout)
    shutil.rmtree(tmp_path / "out/recordings")
    done = tune()
    again = json.loads(done.stdout)
    assert "is missing or damaged" in done.stderr
    assert again["launches"] == first["launches"] == {"summarise": {"grid": 24, "block": 128}}
    assert list((tmp_path / "out" / again["recording_before"]).glob("*.gwrec"))
