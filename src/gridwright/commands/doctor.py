"""`gridwright doctor`: what this machine can do, and how to get the rest."""

import click
import msgspec
from rich.padding import Padding

from gridwright.output.terminal import console, say
from gridwright.output.text import printable
from gridwright.running.machine import UNTRIED_ON_AMD, survey


@click.command("doctor")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(as_json: bool) -> None:
    """Say what this machine can do, and how to get the rest."""
    abilities = list(survey())
    if as_json:
        report = {ability.name: ability._asdict() for ability in abilities}
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
        return
    out = console()
    for ability in abilities:
        mark, style = ("found  ", "green") if ability.found else ("missing", "yellow")
        say(out, f"{mark}  {ability.name}, for {ability.purpose}", style)
        out.print(Padding.indent(printable(ability.found or ability.remedy), 9))
    say(out, "\nAnalysing traces, replays and the demo need none of these.")
    say(out, f"{UNTRIED_ON_AMD}. If you have such a card, `gridwright demo` tests it.")
