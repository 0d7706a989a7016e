"""What `--json` prints."""

import click
import msgspec


def print_json(result: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(result)))
