"""The script in which a study's Python function lives. It answers one JSON line per JSON line.

It imports nothing of heldout, so the function's imports are the user's own. Its arguments are the system's
inside.py and the pipes for requests and answers, which leaves standard output to the function.
"""

import contextlib
import functools
import importlib
import importlib.util
import inspect
import io
import itertools
import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import IO, Any

PRODUCT_PACKAGES = ("heldout", "heldout_engine", "heldout_prereg", "heldout_reports", "heldout_validation")
WORK_FOLDER = ".heldout"
# The kinds of NumPy's durations, dates and complex numbers.
_NOT_REAL = ("m", "M", "c")


class Host:
    """A request is `{method: arguments}`. An answer holds `value`, `raised` or `refused`."""

    def __init__(self, answers: IO[bytes], system: ModuleType) -> None:
        self._answers = answers
        self._system = system
        self._folder = Path.cwd()
        self._home = str(self._folder)
        self._is_copy = False
        self._named: Mapping[str, int] = {}
        self._modules: dict[str, ModuleType] = {}
        self._function: Callable[..., Any]

    def serve(self, request: Mapping[str, Any]) -> None:
        ((method, arguments),) = request.items()
        try:
            answer = _as_json({"value": getattr(self, method)(**arguments)})
        except BaseException as error:  # sys.exit() in the function is a crash like any other.
            _print_traceback(error)
            answer = json.dumps({"raised": f"{type(error).__name__}: {error}"[:500]})
        if self._is_copy:
            os.chdir(self._home)  # The function may have moved to a folder that is about to be swept away.
        self._send(answer)

    def load(self, file: str, name: str, pinned: list[str], study: str, named: dict[str, int] | None) -> int:
        """Returns the id of this process.

        `study` is the author's folder, of which this one may be a copy. `named` is as for `_reply`, or None
        if the file is heldout's own.
        """
        self._is_copy, self._named = study != str(self._folder), named or {}
        self._refuse_unfrozen_code(Path(study), pinned)
        if named is None:
            module = _module_at(Path(file), Path(file).stem)
        else:
            sys.argv = [file]
            module = self._import(file)
        self._function, self._home = getattr(module, name), os.getcwd()  # noqa: PTH109
        return os.getpid()

    def fit(self, calls: list[list[str]], offered: list[str]) -> dict[str, Any]:
        """Which `offered` arguments the function `needs`, and why it cannot take each list of names."""
        needs = [name for name in offered if self._needs(name)]
        return {"needs": needs, "misfits": [_misfit(self._signature, [*names, *needs]) for names in calls]}

    def fit_reader(self) -> None:
        self._signature.bind("folder", "stdout")

    def call(self, arguments: dict[str, Any]) -> Any:
        return self._function(**arguments)

    def run(self, arguments: dict[str, Any], offered: dict[str, str], measures: list[str]) -> dict[str, Any]:
        """Call a user's function, for its answer (see `_reply`) and, if there are `measures`, its `cost`."""
        arguments |= {name: value for name, value in offered.items() if self._needs(name)}
        if not measures:
            return _reply(self._function(**arguments), self._named)
        cpu_before, began = self._system.cpu_s(), time.perf_counter()
        answer = self._function(**arguments)
        cost = {"wall_s": time.perf_counter() - began, "cpu_s": self._system.cpu_s() - cpu_before}
        if "peak_mb" in measures:
            cost["peak_mb"] = self._system.peak_mb()
        return _reply(answer, self._named) | {"cost": cost}

    def read(self, file: str, name: str, folder: str, log: str, skip: int) -> Any:
        """Call a user's `read` on a run's `folder`, and on its `log` but for the first `skip` bytes."""
        with Path(log).open("rb") as stdout:
            stdout.seek(skip)
            text = io.TextIOWrapper(stdout, "utf-8-sig", "replace").read()
        text = text.partition("\n")[2] if skip else text
        return _reply(getattr(self._import(file), name)(Path(folder), text), self._named)

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self._function, follow_wrapped=False)

    def _needs(self, name: str) -> bool:
        found = self._signature.parameters.get(name)
        return found is not None and found.default is found.empty

    def _import(self, file: str) -> ModuleType:
        if file not in self._modules:
            path = self._folder / file
            root, name = path.parent, path.stem
            while root != self._folder and (root / "__init__.py").is_file():
                root, name = root.parent, f"{root.name}.{name}"
            sys.path[:0] = [str(root), str(self._folder)]
            self._modules[file] = _module_at(path, name)
        return self._modules[file]

    def _send(self, answer: str) -> None:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self._answers.write(answer.encode() + b"\n")
        self._answers.flush()

    def _refuse_unfrozen_code(self, folder: Path, pinned: list[str]) -> None:
        """From the study `folder`: in place whatever is not pinned, and beside a copy all."""
        # Most code is pinned by its own name, so that thousands of pins seldom need resolving.
        by_name = {os.path.normpath(os.path.join(folder, name)) for name in pinned if not self._is_copy}  # noqa: PTH118
        # An environment may well lie inside the study folder; what is installed there is not the study's.
        installed = [Path(sys.prefix), Path(sys.base_prefix)]
        for package in PRODUCT_PACKAGES:
            spec = importlib.util.find_spec(package)
            installed += [Path(spec.origin).parent] if spec and spec.origin else []
        installed = [path.resolve() for path in installed if not folder.is_relative_to(path.resolve())]
        copies = folder / WORK_FOLDER if self._is_copy else None
        resolved = functools.cache(lambda: {Path(name).resolve() for name in by_name})

        def is_allowed(path: Path, real: Path) -> bool:
            if copies and path.is_relative_to(copies):
                return True
            if any(map(real.is_relative_to, installed)) or str(path) in by_name:
                return True
            return not resolved().isdisjoint([real, *real.parents])

        # An audit hook, unlike an import hook, also sees runpy, exec and loaders made by hand.
        def audit(event: str, details: tuple[Any, ...]) -> None:
            if (name := _code_file(event, details)) is None:
                return
            path = Path(os.path.normpath(self._folder / name))
            real = path.resolve()
            inside = path if path.is_relative_to(folder) else real
            if not inside.is_relative_to(folder) or "site-packages" in inside.relative_to(folder).parts:
                return
            if os.path.isfile(real) and not is_allowed(path, real):  # noqa: PTH113
                shown = inside.relative_to(folder).as_posix()
                cause = f"{shown} is imported from the study folder but is not pinned: add it to `files`"
                if copies:
                    cause = f"{shown} is imported from the study folder itself, not from the frozen copy: "
                    cause += 'pin it, and put its folder on the path with `env: {PYTHONPATH: "{code}/..."}`'
                self._send(json.dumps({"refused": cause}))
                os._exit(1)  # An exception could be caught by the importing code.

        sys.addaudithook(audit)


def _module_at(path: Path, name: str | None = None) -> ModuleType:
    """One that has a `name` can be imported by it."""
    spec = importlib.util.spec_from_file_location(name or path.stem, path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    if name:
        sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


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


def _reply(answer: Any, named: Mapping[str, int]) -> dict[str, Any]:
    """The `answer` as JSON, and the names under which it has the `ticks` of a duration or a date.

    `named` has the round's metrics, each with how many values of a list are wanted, if it is a curve.
    """
    if not isinstance(answer, Mapping):
        return {"answer": answer if answer is None else repr(answer)[:100], "ticks": []}
    plain, ticks = {}, []
    for key, value in answer.items():
        if named.get(key) and hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping):
            with contextlib.suppress(TypeError):  # an array without dimensions
                plain[key] = [_plain(point) for point in itertools.islice(value, named[key])]
                continue
        if key in named and _kind(value) in ("m", "M") and value.size == 1 and type(value.item()) is int:
            value = value.item()
            ticks.append(key)
        # Whatever else the function returns may be large, so only a named metric is worth describing.
        plain[str(key)] = _plain(value, describe=key in named)
    return {"answer": plain, "ticks": ticks}


def _kind(value: Any) -> str:
    return getattr(getattr(value, "dtype", None), "kind", "f")


def _plain(value: Any, describe: bool = True) -> Any:
    """One real number or boolean, of whatever library, as JSON; anything else as text, for the error message.

    Many things that are no number can be made into one: a masked value gives 0.0, and a duration its ticks.
    """
    if type(value) in (int, float):
        return value
    masked, pandas = sys.modules.get("numpy.ma"), sys.modules.get("pandas")
    with contextlib.suppress(Exception):
        if value is None or (pandas and value is pandas.NA):
            return None
        if masked and masked.is_masked(value) and value.size == 1:
            return None
        if _kind(value) not in _NOT_REAL:
            item = value.item() if hasattr(value, "item") else value
            if isinstance(item, bool | int):
                return item
            if isinstance(item, bytes) and describe:
                return item.decode().strip()  # as from a subprocess
            if isinstance(item, str):
                return item if describe else item[:100]  # enough to show a status
            if hasattr(item, "__float__"):
                return float(item)
    return repr(value)[:100] if describe else ""


_as_json = json.JSONEncoder(default=_plain).encode


def _print_traceback(error: BaseException) -> None:
    """The user's frames only."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((__file__, "<frozen")):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


def main() -> None:
    system = _module_at(Path(sys.argv[1]))
    with system.open_pipe(sys.argv[2], "rb") as requests, system.open_pipe(sys.argv[3], "wb") as answers:
        host = Host(answers, system)
        for line in requests:
            host.serve(json.loads(line.decode()))


if __name__ == "__main__":
    main()
