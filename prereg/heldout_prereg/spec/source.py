"""A hypothesis file, read and validated, that can still point at its own lines."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from heldout_prereg.errors import InputError
from heldout_prereg.files import located
from heldout_prereg.notices import Fact, notices, warning_texts
from heldout_prereg.spec.checks import problems, suggestion
from heldout_prereg.spec.document import KeyPath, Node, dotted, read_document
from heldout_prereg.spec.scalars import typed
from heldout_prereg.spec.schema import Round

__all__ = ["Source", "as_path", "dotted", "first_fault", "read_source", "source_of"]

_MAX_FACTS = 100  # of one code
_CAUSES = {
    "dict_type": "must be a mapping, as in {{key: value}}",
    "model_type": "must be a mapping, as in {{key: value}}",
    "tuple_type": "must be a list",
    "list_type": "must be a list, as in [first, second]",
    "too_short": "needs at least one entry",
    "string_type": "must be text; quote text that holds a colon or begins with a bracket",
    "int_type": "must be a whole number, not {input!r}",
    "float_type": "must be a number with a decimal point, not {input!r}",
    "bool_type": "must be true or false, not {input!r}",
    "literal_error": "must be {expected}, not {input!r}",
    "value_error": "{error}",
}


@dataclass(frozen=True)
class Source:
    """A validated hypothesis file.

    Attributes:
        path: The file, as it was named.
        folder: The study, as an absolute path.
        round: What the file says.
        facts: The doubts about the file, such as values that may have been meant another way.
    """

    path: Path
    folder: Path
    round: Round
    facts: tuple[Fact, ...]
    _document: Node = field(repr=False)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The texts of the warnings among `facts`."""
        return warning_texts(notices(self.facts))

    @property
    def respellings(self) -> tuple[str, ...]:
        """Those of `warnings` on a number that reaches a program in another spelling, as `1e3` does."""
        return warning_texts(notices(fact for fact in self.facts if fact.code == "parameter-respelt"))

    def __fspath__(self) -> str:
        return str(self.folder / self.path.name)

    def line_of(self, key_path: Sequence[str | int]) -> int:
        return self._document.line_of(tuple(key_path))

    def locate(self, key_path: Sequence[str | int], cause: str) -> str:
        """`cause`, led by the file, the line and the key."""
        return str(self.error(key_path, cause))

    def error(self, key_path: Sequence[str | int], cause: str) -> InputError:
        return _error(self.path, self._document, tuple(key_path), cause)

    def parameter_error(
        self, scenario: str, arm: str, key_path: Sequence[str | int], cause: str, case: object = None
    ) -> InputError:
        """An error at the line that gave this run the parameter, or at its scenario if none did."""
        best: KeyPath = self.round.path_of(scenario)
        deepest = 1
        for origin, parameters in self.round.layers(scenario, arm):
            depth = _depth_reached(parameters, key_path)
            if depth >= deepest:
                best, deepest = (*origin, *key_path[:depth]), depth
        return self.error(best, f"{cause} (in the case {case})" if case else cause)


def as_path(given: object) -> Path:
    """What a caller of the API gave as the path of a hypothesis file or of a study."""
    if not isinstance(given, str | PathLike):
        raise InputError(
            f"expected the path of a file or folder, but got a {type(given).__name__}. A round is always a "
            'file: `heldout.create("study/round1.yaml", **keys)` writes one, and returns its path'
        )
    return Path(given)


def read_source(path: str | PathLike[str]) -> Source:
    path = as_path(path)
    return source_of(path, read_document(path))


def source_of(path: Path, document: Node) -> Source:
    facts, times = list[Fact](), Counter[str]()

    def refuse(key_path: KeyPath, cause: str) -> None:
        raise _error(path, document, key_path, cause) from None

    def doubt(key_path: KeyPath, code: str, figures: dict[str, str]) -> None:
        times[code] += 1
        if times[code] <= _MAX_FACTS:
            where = {"file": path.name.encode(errors="replace").decode(), "line": document.line_of(key_path)}
            facts.append(Fact(code, dotted(key_path), where | figures))

    data = typed(document, (), refuse, doubt)
    if not isinstance(data, dict):
        refuse((), "this is not a hypothesis file, which has keys such as `title`, `arms` and `hypotheses`")
    elif type(version := data.get("format", 1)) is not int:
        refuse(("format",), "must be the number 1 or 2, without quotes")
    elif version not in (1, 2):
        refuse(("format",), f"this release reads formats 1 and 2, not {version}; a later release may read it")
    try:
        round = Round.model_validate(data)
    except ValidationError as error:
        raise _error(path, document, *first_fault(error, Round)) from None
    for key_path, cause in problems(round):
        refuse(key_path, cause)
    return Source(path, path.absolute().parent, round, tuple(facts), document)


def _error(path: Path, document: Node, key_path: KeyPath, cause: str) -> InputError:
    return located(path, document.line_of(key_path), f"{dotted(key_path)}: {cause}" if key_path else cause)


def first_fault(refusal: ValidationError, model: type[BaseModel]) -> tuple[KeyPath, str]:
    """Where and why a model refused its input, in plain words."""
    # A misspelt key also makes the right one go missing; the misspelling is the cause.
    error = min(refusal.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = tuple(key for key in error["loc"] if key != "[key]")
    if error["type"] == "extra_forbidden":
        known = _keys_at(model, path[:-1])
        return path, f"unknown key; {suggestion(str(path[-1]), known)}"
    if error["type"] == "missing":
        return path[:-1], f"the key `{path[-1]}` is missing"
    if error["input"] is None:
        return path, "needs a value"
    if error["type"] == "tuple_type" and path == ("seeds", "looks"):
        return path, "must be a list of seed counts, as in [10, 20]"
    if template := _CAUSES.get(error["type"]):
        return path, template.format(**error, **error.get("ctx", {}))
    return path, error["msg"].replace("Input should", "must")


def _keys_at(model: type[BaseModel], path: KeyPath) -> list[str]:
    """The keys that a file may write in the mapping at `path`."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    if path and (inner := _model_in(fields[str(path[0])].annotation)):
        model, depth = inner
        return _keys_at(model, path[1 + depth :])
    return list(fields)


def _model_in(annotation: Any) -> tuple[type[BaseModel], int] | None:
    """The model that a field holds, and how many lists or mappings lie around it."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation, 0
    for model, depth in filter(None, map(_model_in, get_args(annotation))):
        return model, depth + (get_origin(annotation) in (dict, list, tuple))
    return None


def _depth_reached(parameters: Any, key_path: Sequence[str | int]) -> int:
    for depth, key in enumerate(key_path):
        if not isinstance(parameters, dict) or key not in parameters:
            return depth
        parameters = parameters[key]
    return len(key_path)
