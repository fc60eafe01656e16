"""The script in which a study's Python function lives. It answers one JSON line per JSON line.

It imports nothing of heldout, so the function's imports are the user's own. The pipes for requests and
answers are arguments, which leaves standard output to the function.
"""

import contextlib
import functools
import importlib
import importlib.util
import inspect
import json
import os
import re
import resource
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any

PRODUCT_PACKAGES = ("heldout", "heldout_engine", "heldout_prereg", "heldout_reports", "heldout_validation")
# The kinds of NumPy's durations, dates, complex numbers and bytes.
_NOT_REAL = ("m", "M", "c", "S")


class Host:
    """A request is `{method: arguments}`. An answer holds `value`, `raised` or `refused`."""

    def __init__(self, answers: IO[str]) -> None:
        self._answers = answers
        self._function: Callable[..., Any]

    def serve(self, request: Mapping[str, Any]) -> None:
        ((method, arguments),) = request.items()
        try:
            answer = json.dumps({"value": getattr(self, method)(**arguments)}, default=_plain)
        except BaseException as error:  # sys.exit() in the function is a crash like any other.
            _print_traceback(error)
            answer = json.dumps({"raised": f"{type(error).__name__}: {error}"[:500]})
        self._send(answer)

    def load(self, file: str, name: str, pinned: list[str], user_code: bool) -> None:
        folder = Path.cwd()
        self._refuse_unpinned_code(folder, pinned)
        path = folder / file
        root, module_name = path.parent, path.stem
        if user_code:
            while root != folder and (root / "__init__.py").is_file():
                root, module_name = root.parent, f"{root.name}.{module_name}"
            sys.path[:0] = [str(root), str(folder)]
            sys.argv = [file]
        spec = importlib.util.spec_from_file_location(module_name, path)
        assert spec and spec.loader
        module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        self._function = getattr(module, name)

    def fit(self, calls: list[list[str]]) -> list[str | None]:
        """For each list of argument names, why the function cannot take them."""
        signature = inspect.signature(self._function, follow_wrapped=False)
        return [_misfit(signature, names) for names in calls]

    def call(self, arguments: dict[str, Any]) -> Any:
        return self._function(**arguments)

    def run(self, arguments: dict[str, Any], named: list[str], with_memory: bool) -> dict[str, Any]:
        """Call a user's function, for its `answer` and what it `cost`. `named` are the round's metrics."""
        cpu_before, began = _cpu_s(), time.perf_counter()
        answer = self._function(**arguments)
        cost = {"wall_s": time.perf_counter() - began, "cpu_s": _cpu_s() - cpu_before}
        if with_memory:
            cost["peak_mb"] = _peak_mb()
        if not isinstance(answer, Mapping):
            return {"answer": answer if answer is None else repr(answer)[:100], "cost": cost}
        # Whatever else the function returns may be large, so only a named metric is worth describing.
        plain = {str(key): _plain(value, describe=key in named) for key, value in answer.items()}
        return {"answer": plain, "cost": cost}

    def _send(self, answer: str) -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        print(answer, file=self._answers, flush=True)

    def _refuse_unpinned_code(self, folder: Path, pinned: list[str]) -> None:
        # Most code is pinned by its own name, so that thousands of pins seldom need resolving.
        by_name = {os.path.normpath(os.path.join(folder, name)) for name in pinned}  # noqa: PTH118
        # An environment may well lie inside the study folder; what is installed there is not the study's.
        installed = [Path(sys.prefix), Path(sys.base_prefix)]
        for package in PRODUCT_PACKAGES:
            spec = importlib.util.find_spec(package)
            installed += [Path(spec.origin).parent] if spec and spec.origin else []
        installed = [path.resolve() for path in installed if not folder.is_relative_to(path.resolve())]
        resolved = functools.cache(lambda: {Path(name).resolve() for name in by_name})

        def is_allowed(path: Path, real: Path) -> bool:
            if any(map(real.is_relative_to, installed)) or str(path) in by_name:
                return True
            return not resolved().isdisjoint([real, *real.parents])

        # An audit hook, unlike an import hook, also sees runpy, exec and loaders made by hand.
        def audit(event: str, details: tuple[Any, ...]) -> None:
            if (name := _code_file(event, details)) is None:
                return
            path = Path(os.path.normpath(folder / name))
            real = path.resolve()
            inside = path if path.is_relative_to(folder) else real
            if not inside.is_relative_to(folder) or "site-packages" in inside.relative_to(folder).parts:
                return
            if os.path.isfile(real) and not is_allowed(path, real):  # noqa: PTH113
                shown = inside.relative_to(folder).as_posix()
                cause = f"{shown} is imported from the study folder but is not pinned: add it to `files`"
                self._send(json.dumps({"refused": cause}))
                os._exit(1)  # An exception could be caught by the importing code.

        sys.addaudithook(audit)


def _code_file(event: str, details: tuple[Any, ...]) -> str | None:
    """The file whose code an audit event is about to load: source, extension or bytecode without source."""
    if event == "exec":
        return getattr(details[0], "co_filename", None)
    if event == "import" and details[1]:
        return str(details[1])
    if event == "open" and str(details[0]).endswith(".pyc") and "__pycache__" not in str(details[0]):
        return str(details[0])
    return None


def _misfit(signature: inspect.Signature, names: list[str]) -> str | None:
    try:
        signature.bind_partial(**dict.fromkeys(names))  # An unknown name says more than a missing one.
        signature.bind(**dict.fromkeys(names))
    except TypeError as error:
        return str(error)
    return None


def _plain(value: Any, describe: bool = True) -> Any:
    """One real number or boolean, of whatever library, as JSON; anything else as text, for the error message.

    Many things that are no number can be made into one: a masked value gives 0.0, and a duration its ticks.
    """
    masked, pandas = sys.modules.get("numpy.ma"), sys.modules.get("pandas")
    with contextlib.suppress(Exception):
        if value is None or (pandas and value is pandas.NA):
            return None
        if masked and masked.is_masked(value) and value.size == 1:
            return None
        if getattr(getattr(value, "dtype", None), "kind", "f") not in _NOT_REAL:
            item = value.item() if hasattr(value, "item") else value
            if isinstance(item, bool | int):
                return item
            if isinstance(item, str):
                return item if describe else item[:100]  # enough to show a status
            if hasattr(item, "__float__") and not isinstance(item, bytes):
                return float(item)
    return repr(value)[:100] if describe else ""


def _cpu_s() -> float:
    """Of all this process's threads, and of the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _peak_mb() -> float:
    """Of this process or of a child that it has waited for, whichever was larger."""
    own, child = (
        resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    if sys.platform == "darwin":
        return max(own, child) / 1e6
    # Linux counts `own` from the size of heldout, which started this process. This figure starts anew.
    own = int(re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())[0])
    return max(own, child) * 1024 / 1e6


def _print_traceback(error: BaseException) -> None:
    """The user's frames only."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((__file__, "<frozen")):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


def main() -> None:
    pipes = [int(argument) for argument in sys.argv[1:]]
    for pipe in pipes:
        os.set_inheritable(pipe, False)
    with os.fdopen(pipes[0]) as requests, os.fdopen(pipes[1], "w") as answers:
        host = Host(answers)
        for line in requests:
            host.serve(json.loads(line))


if __name__ == "__main__":
    main()
