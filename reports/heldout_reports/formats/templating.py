"""Jinja in its sandbox, with users' overrides ahead of the built-in templates."""

import functools
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from heldout_prereg.errors import InputError
from heldout_reports import numbers, text

Escape = Callable[[object], Markup]


def fill(name: str, variables: Mapping[str, object], escape: Escape, template_dir: Path | None = None) -> str:
    """Render a template. Every value that is not marked as safe goes through the format's `escape`."""
    template_dir = template_dir and template_dir.absolute()
    environment = (_environment if template_dir else _built_in)(escape, template_dir)
    try:
        if template_dir is not None:
            _check_blocks(environment, template_dir / name)
        return environment.get_template(name).render(variables)
    except Exception as error:
        # A user's template is a program and can raise anything. Without one, the fault is ours.
        if template_dir is None:
            raise
        raise InputError(_explain(error, template_dir)) from error


def _environment(escape: Escape, template_dir: Path | None) -> ImmutableSandboxedEnvironment:
    built_in = jinja2.PackageLoader("heldout_reports")
    # The prefix lets an override extend the template that it replaces.
    loaders: list[jinja2.BaseLoader] = [jinja2.PrefixLoader({"heldout": built_in}), built_in]
    if template_dir is not None:
        _check_overrides(template_dir, built_in.list_templates())
        loaders.insert(1, jinja2.FileSystemLoader(template_dir, encoding="utf-8-sig"))
    environment = ImmutableSandboxedEnvironment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup | jinja2.Undefined) else escape(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        code=text.code, code_block=text.code_block, number=numbers.number, percent=numbers.percent
    )
    # Reports must not differ from one rendering to the next.
    del environment.filters["random"], environment.globals["lipsum"]
    return environment


_built_in = functools.cache(_environment)  # compiling the templates takes longer than filling them


def _check_overrides(template_dir: Path, known: list[str]) -> None:
    """Refuse a folder that would silently change nothing."""
    if not template_dir.is_dir():
        raise InputError(f"{template_dir}: no such folder of templates")
    overrides = [template_dir / name for name in known if (template_dir / name).is_file()]
    if not overrides:
        raise InputError(f"{template_dir}: holds no template to override; the names are {', '.join(known)}")
    for path in overrides:
        try:
            path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeError) as error:
            raise InputError(f"{path}: cannot be read as UTF-8 text: {error}") from error


def _check_blocks(environment: jinja2.Environment, path: Path) -> None:
    """Refuse a misspelt block, which Jinja would skip without a word."""
    if not path.is_file():
        return
    tree = environment.parse(path.read_text(encoding="utf-8-sig"), path.name, str(path))
    parents = [parent.template for parent in tree.find_all(nodes.Extends)]
    if nodes.Const(f"heldout/{path.name}") not in parents:
        return
    known = environment.get_template(f"heldout/{path.name}").blocks
    for block in tree.body:
        if isinstance(block, nodes.Block) and block.name not in known:
            cause = f"there is no block called {block.name}; the blocks are {', '.join(known)}"
            raise jinja2.TemplateSyntaxError(cause, block.lineno, path.name, str(path))


def _explain(error: Exception, template_dir: Path) -> str:
    """Name the file and line in the user's templates. Jinja puts them into the traceback."""
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"{error.filename}:{error.lineno}: {error.message}"
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{f.filename}:{f.lineno}" for f in frames if Path(f.filename).is_relative_to(template_dir)]
    cause = str(error)
    if isinstance(error, jinja2.TemplateNotFound):
        cause = f"no template is called {error.name}"
    elif isinstance(error, RecursionError):
        cause = 'the template uses itself; to build on a built-in one, write "heldout/" before its name'
    return f"{places[-1] if places else template_dir}: {cause}"
