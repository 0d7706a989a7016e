"""What the commands that measure or compare have in common."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click
import msgspec

from gridwright.formats.job import Job, Objective
from gridwright.output.parts import Block, show_blocks
from gridwright.output.terminal import console, say, warn
from gridwright.running.process import find_program


def job_of(program: tuple[str, ...], objective: str | None, maximize: bool) -> Job:
    if maximize and not objective:
        raise click.UsageError("--maximize needs --objective: less wall time is always better")
    find_program(program[0])
    stdin = None
    with suppress(OSError):  # a file behind `<` can feed every start, which a pipe cannot
        if stat.S_ISREG(os.fstat(0).st_mode):
            stdin = str(Path("/proc/self/fd/0").resolve(strict=True))
    return Job(program, str(Path.cwd()), Objective(objective, maximize), stdin=stdin)


def tell(text: str) -> None:
    say(console(stderr=True), text)


def present(
    result: msgspec.Struct, blocks: Iterable[Block], warnings: Iterable[str], as_json: bool
) -> None:
    for warning in warnings:
        warn(warning)
    show_blocks(console(stderr=as_json), blocks)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(result)))
