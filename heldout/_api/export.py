"""A round's runs, pairs or results as tidy rows."""

from pathlib import Path

from heldout._api.report_files import checked_output, replace_file
from heldout._api.rounds import JudgingStudy, StrPath, judge_attempt
from heldout_prereg.errors import InputError
from heldout_prereg.spec.source import read_source
from heldout_reports import TABLES, Rows, TableName, csv_text


def export(
    file: StrPath, table: TableName = "runs", *, output: StrPath | None = None, phrase: str | None = None
) -> Rows:
    """A frozen round's figures, unrounded, as a list of dicts that all have the same keys.

    Args:
        file: The hypothesis file.
        table: `runs` has a row per run that has answered, with `scenario`, `arm`, `seed`, the parameters and
            every metric. `pairs` has a row per hypothesis and seed. `results` has a row per hypothesis and
            scenario, with `estimate`, `interval_low`, `interval_high` and their `unit`.
        output: If given, the rows are also written there, as CSV.
        phrase: Export the replication with this phrase, and not the round's own runs.

    Returns:
        The rows. A figure that does not exist is None, and a curve is a list.

    Raises:
        InputError: The round is not frozen, or no run has answered yet.
        IntegrityError: The file or the record is not as it was frozen.

    Example:
        >>> runs = pandas.DataFrame(heldout.export("study/round1.yaml"))
    """
    if table not in TABLES:
        raise InputError(f"unknown table {table!r}; choose from {', '.join(TABLES)}")
    source = read_source(file)
    frozen = JudgingStudy(source.folder).frozen_round(source)
    attempt = frozen.attempt() if phrase is None else frozen.target(phrase)
    if not attempt.results:
        raise InputError(f"{source.path}: no run has a result yet, so there is nothing to export")
    rows = TABLES[table](judge_attempt(attempt))
    if output is not None:
        replace_file(checked_output(frozen, Path(output)), csv_text(rows))
    return rows
