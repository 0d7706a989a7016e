import io

import pytest
from analysis.made_up import Program, loop
from rich.console import Console

from gridwright.analysis.results import Size
from gridwright.analysis.wording import counted, percent, time_text
from gridwright.output.analysis_sections import size_lines, summary_blocks
from gridwright.output.layout import show_blocks
from gridwright.output.markdown import blocks_markdown

HOSTILE = "[bold]x\x1b[2J <img src=x> | `y` \n# z"


def shown(program, top=30):
    file = io.StringIO()
    show_blocks(Console(file=file, width=80, markup=False), summary_blocks(program.summary(), top))
    return file.getvalue()


def test_names_stay_text_in_the_terminal():
    text = shown(loop(100, 100, name=HOSTILE, blocks=1))
    assert "[bold]x\\x1b[2J" in text
    assert "\x1b" not in text


def test_names_stay_text_in_markdown():
    text = blocks_markdown(summary_blocks(loop(100, 100, name=HOSTILE, blocks=1).summary(), 30))
    assert r"| \[bold\]x\\x1b\[2J \<img src=x\> \| \`y\` \# z | 50 |" in text
    assert " <img" not in text


def test_long_names_fit_80_columns_and_stay_apart():
    program = Program()
    for n in range(3):
        name = f"Cijk_{'Alik_' * 100}MT{n}x64_{'SN_' * 100}"
        program.kernel(name, 0, 100, blocks=1, stream=n).sample(name, lockstep=0.1)
    text = shown(program)
    assert max(map(len, text.splitlines())) <= 80
    assert all(f"MT{n}x64" in text for n in range(3))


def test_the_breakdown_is_drawn_to_scale_beside_the_time():
    program = Program().kernel("a", 0, 10).kernel("b", 10, 40)
    lines = shown(program.sample("a", cycles=4).sample("b", cycles=1)).splitlines()
    assert [line.split() for line in lines if "█" in line] == [
        ["a", "80.0%", "█" * 16, "25.0%", "100%"],
        ["b", "20.0%", "█" * 4, "75.0%", "100%"],
    ]


def test_groups_in_words_and_rows_left_out():
    program = Program().kernel("a", 0, 50).kernel("b", 0, 30, stream=2).kernel("c", 50, 70)
    text = shown(program, top=2)
    assert "Tune together, as they overlap (50 µs): a and b" in text
    assert "Tune alone: c" in text
    assert "And 1 more kernel, with 20% of the time" in text


def test_few_sizes_are_listed_and_many_become_a_range():
    sizes = [Size((n, 1, 1), (32, 4, 1), 1, 1) for n in (7, 90, 12, 30)]
    assert size_lines(sizes[:2]) == ["7 × (32,4)", "90 × (32,4)"]
    assert size_lines(sizes) == ["7–90 × (32,4)", "(4 sizes)"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (time_text(999_700), "1 ms"),
        (time_text(4e12), "4,000 s"),
        (percent(0.9999), "99.9%"),
        (percent(1, 10**6), "<0.1%"),
        (counted(2, "copy"), "2 copies"),
        (counted(1200, "launch"), "1,200 launches"),
    ],
)
def test_wording(text, expected):
    assert text == expected
