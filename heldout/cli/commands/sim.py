"""`heldout sim`: one scenario on the engine, outside any study."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from heldout.cli.options import Jobs
from heldout.cli.output import say
from heldout_prereg.errors import InputError
from heldout_prereg.spec.values import parse_seeds


def sim(
    matrix: Annotated[Path | None, typer.Option(metavar="F.cm", help="An htsim connection matrix.")] = None,
    topology: Annotated[Path | None, typer.Option(metavar="F.topo", help="An htsim topology file.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A setting, such as link_gbps=800 or traffic.pattern=incast."
        ),
    ] = None,
    controller: Annotated[
        str | None, typer.Option(metavar="NAME", help="A built-in name, or FILE.py:Class. Default: nscc.")
    ] = None,
    seeds: Annotated[str, typer.Option(metavar="1-16", help="Seeds and ranges, such as 1,4,7-9.")] = "1",
    jobs: Jobs = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list with one object per seed.")] = False,
) -> None:
    """Simulate one scenario on the engine, outside any study."""
    options = {"traffic.matrix": matrix, "topology": topology, "controller.name": controller}
    given = [(key, str(value)) for key, value in options.items() if value is not None]
    parameters = _nested(given + [_assignment(text) for text in settings or []])
    if "traffic" not in parameters:
        raise InputError("give --matrix FILE, or a pattern such as --set traffic.pattern=permutation")
    try:
        chosen = parse_seeds(seeds)
    except ValueError as error:
        raise InputError(f"--seeds: {error}") from None

    # The engine does no linear algebra, and idle BLAS threads burn processor time while NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from heldout._api.simulate import simulate

    rows = [run.metrics for run in simulate(parameters, chosen, jobs=jobs)]
    say(json.dumps(rows, indent=2) if as_json else _table(rows))


def _assignment(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set takes KEY=VALUE, not {text!r}")
    for read in (int, float, lambda word: {"true": True, "false": False}[word.lower()]):
        try:
            return key, read(value)
        except (ValueError, KeyError):
            continue
    return ("controller.name" if key == "controller" else key), value


def _nested(assignments: list[tuple[str, Any]]) -> dict[str, Any]:
    """`a.b=1` becomes `{a: {b: 1}}`."""
    parameters: dict[str, Any] = {}
    for key, value in assignments:
        group, dot, name = key.partition(".")
        place, name = (parameters.setdefault(group, {}), name) if dot else (parameters, group)
        if not isinstance(place, dict) or name in place:
            raise InputError(f"{key} is set twice")
        place[name] = value
    return parameters


def _table(rows: list[dict[str, Any]]) -> str:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)

    lines = [list(rows[0]), *([cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.rjust, line, widths)) for line in lines]
    return "\n".join([*table, "Times are in µs; - means that some flow did not finish within time_limit_us."])
