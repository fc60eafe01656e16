"""A frozen plan as CSV."""

import csv
import io
from collections.abc import Sequence

from heldout_prereg.plan.runs import Run
from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import as_cell
from heldout_validation.exchange.table import column_key
from heldout_validation.runners.command import as_text
from heldout_validation.runners.external import RUN_COLUMNS


def format_plan(round: Round, plan: Sequence[Run]) -> str:
    """One row per run, with a column per parameter. Lists and mappings are written as JSON."""
    cells = {cell: round.parameters(*cell) for cell in dict.fromkeys((run.scenario, run.arm) for run in plan)}
    names = list(dict.fromkeys(name for parameters in cells.values() for name in parameters))
    # People add their results to this very file, where such a parameter would be taken for one.
    taken = {column_key(name) for name in (*RUN_COLUMNS, *round.all_metrics, "error", "failure")}
    columns = [f"parameter.{name}" if column_key(name) in taken else name for name in names]
    values = {
        cell: [as_cell(as_text(parameters[name])) if name in parameters else "" for name in names]
        for cell, parameters in cells.items()
    }
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow([*RUN_COLUMNS, *map(as_cell, columns)])
    writer.writerows(
        [run.run_id, as_cell(run.scenario), as_cell(run.arm), run.seed, *values[run.scenario, run.arm]]
        for run in plan
    )
    return output.getvalue()
