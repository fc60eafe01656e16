"""Runs made elsewhere: the plan goes out as CSV, and the results come back."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from heldout._api.recording import Recording, RoundResult, locked_round
from heldout._api.rounds import JudgingStudy, StrPath, check_working_files, wanted
from heldout_prereg.errors import InputError
from heldout_prereg.record.views import Attempt
from heldout_prereg.spec.source import Source, read_source
from heldout_validation.exchange import Awaiting, DecimalMark, Imported, format_plan, read_results
from heldout_validation.runners.traits import traits_of


def plan(file: StrPath, *, phrase: str | None = None) -> str:
    """The frozen plan as CSV, with one row per run. With looks, only the runs that the next looks need.

    Args:
        file: The hypothesis file.
        phrase: That of a replication. By default the plan is the round's own or, once a replication is
            under way, that one's.

    Raises:
        InputError: The round is not frozen, or its seeds are not drawn.
        IntegrityError: The file, a pinned file or the record differs from what was frozen.

    Example:
        >>> heldout.plan("my-study/round1.yaml").splitlines()[0]
        'run_id,scenario,arm,seed,capacity,skew'
    """
    source = read_source(file)
    attempt = _target(source, phrase)
    spec, needed = attempt.registration.spec, wanted(attempt)
    return format_plan(spec, needed if spec.seeds.looks else attempt.plan, source.folder)


def preview_import(
    file: StrPath,
    results: StrPath | Any,
    *,
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
    phrase: str | None = None,
) -> Imported:
    """Read and check a file of results as `import_results` does, but record nothing.

    Args:
        file: The hypothesis file of a round whose runner is `external`.
        results: A CSV file or a pandas DataFrame, with `run_id` and a column per metric.
        columns: Other names for columns, as for `import_results`.
        decimal: The file's decimal mark, `","` or `"."`, for numbers such as `2,530`.
        phrase: That of a replication, as for `plan`.

    Raises:
        InputError: A row is faulty or ambiguous, or the round takes no imports.
        IntegrityError: The file, a pinned file or the record differs from what was frozen.

    Example:
        >>> heldout.preview_import("my-study/round1.yaml", "results.csv").rows
        40
    """
    source = read_source(file)
    return _read(source, _target(source, phrase), results, decimal, columns)


def import_results(
    file: StrPath,
    results: StrPath | Any,
    *,
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
    phrase: str | None = None,
    on_read: Callable[[Imported], None] | None = None,
) -> RoundResult:
    """Take the results of runs made elsewhere, then judge and report as `run` does.

    A result is final. The returned `missing` says whether to go on: it holds the runs that are still needed.

    Args:
        file: The hypothesis file of a round whose runner is `external`.
        results: A CSV file or a pandas DataFrame, with `run_id` and a column per metric. A judged NaN in a
            DataFrame is a result that is not finite, so leave out the rows of runs that are still to come.
        columns: The column to read for a name, as in `{"run_id": "params.job", "acc": "metrics.val_acc"}`.
            It wins over a column that has the name already. With `""`, that column is only passed over.
        decimal: The file's decimal mark, `","` or `"."`, for numbers such as `2,530`.
        phrase: That of a replication, as for `plan`.
        on_read: Called with what was read, before anything is recorded.

    Raises:
        InputError: A row is faulty or ambiguous, or the round takes no imports. Nothing was recorded.
        IntegrityError: The file, a pinned file or the record differs from what was frozen.

    Example:
        >>> heldout.import_results("my-study/round1.yaml", "results.csv").verdict
        'PASS'
    """
    source = read_source(file)
    with locked_round(source) as frozen:
        record = Recording(frozen, frozen.target_id(phrase))
        imported = _read(source, record.attempt(), results, decimal, columns)
        if on_read:
            on_read(imported)
        record.add(imported.results, imported.facts)
        if not imported.results:  # Nothing is stored then, so the round's notices will not tell of it.
            record.remarks += imported.facts
        return record.conclude()


def _target(source: Source, phrase: str | None) -> Attempt:
    frozen = JudgingStudy(source.folder).frozen_round(source)
    check_working_files(frozen)
    return frozen.target(phrase)


def _read(
    source: Source,
    attempt: Attempt,
    results: Any,
    decimal: DecimalMark | None,
    columns: Mapping[str, str] | None,
) -> Imported:
    if traits_of(source.round).witnessed:
        cause = "only a round frozen with `kind: external` takes imported results; use `heldout run`"
        raise source.error(("runner",), cause)
    if decimal not in (None, ",", "."):
        raise InputError(f"the decimal mark is ',' or '.', not {decimal!r}")
    wanted(attempt)  # refuses a round whose seeds are not drawn
    tries = {run_id: starts - (run_id in attempt.came_empty) for run_id, starts in attempt.starts.items()}
    awaiting = Awaiting(attempt.registration.spec, source.folder, attempt.plan, attempt.results, tries)
    given = Path(results) if isinstance(results, str | PathLike) else results
    return read_results(given, awaiting, decimal, columns or {})
