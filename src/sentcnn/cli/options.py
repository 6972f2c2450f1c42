"""The arguments and flags that several commands share."""

import io
from collections.abc import Callable
from dataclasses import Field, fields
from functools import partial
from pathlib import Path
from typing import Any

import click

from sentcnn.cli.help import MAIN_GROUP, Flag
from sentcnn.core.settings import (
    DEFAULT_RECIPE,
    DEFAULT_TEACHER_TEXTS,
    ENGINES,
    FIELDS,
    RECIPES,
    checked,
    flag_of,
)
from sentcnn.errors import SentCNNError
from sentcnn.files.layout import Layout

Decorator = Callable[[Any], Any]

# The settings are declared group by group. These are the first of each, with its title.
SETTING_GROUPS = {
    "tokenizer": "The network",
    "word_range": "Starting values",
    "batch_size": "A step",
    "epochs": "The run",
}
EVERYDAY_SETTINGS = ("recipe", "task", "precision")
SPECIAL_DEFAULTS = {
    "variant": "non-static if there are vectors, else rand",
    "recipe": DEFAULT_RECIPE,
    "precision": "every text is answered",
}
HARDWARE = "Hardware"

flag = partial(click.option, cls=Flag)
_teaching_flag = partial(flag, group="Unlabelled text and a teacher")
_reading_flag = partial(flag, group="Reading files")


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _setting_flag(setting: Field, group: str) -> Decorator:
    name = flag_of(setting.name)

    def check(context: click.Context, option: click.Parameter, value: Any) -> Any:
        if setting.name == "widths" and value is not None:
            value = [click.INT.convert(width, option, context) for width in value.split(",")]
        try:
            return None if value is None else checked(setting, value)
        except SentCNNError as error:
            raise click.BadParameter(str(error)) from error

    kinds: dict[Any, dict[str, Any]] = {
        bool: {"default": None},
        int: {"type": int, "metavar": "N"},
        float: {"type": float, "metavar": "X"},
        str: {"type": click.Choice(setting.metadata["choices"])},
    }
    return flag(
        f"{name}/--no-{name[2:]}" if setting.type is bool else name,
        group=group,
        everyday=setting.name in EVERYDAY_SETTINGS,
        help=f"{setting.metadata['help']} ({_defaults(setting)})",
        callback=check,
        **kinds.get(setting.type, {"metavar": "N,N,..."}),
    )


def _defaults(setting: Field) -> str:
    if setting.name in SPECIAL_DEFAULTS:
        return f"default: {SPECIAL_DEFAULTS[setting.name]}"
    shown = {
        name: str(recipe[setting.name]).strip("()").replace(" ", "").lower()
        if setting.name in recipe
        else "from the data"
        for name, recipe in RECIPES.items()
    }
    if len(set(shown.values())) == 1:
        return f"default: {shown['default']}"
    return "by recipe: " + ", ".join(f"{name} {value}" for name, value in shown.items())


def settings(*, without: str = "") -> Decorator:
    """A flag for each setting. One that is not given arrives as None."""
    flags, group = [], MAIN_GROUP
    for name, setting in FIELDS.items():
        group = SETTING_GROUPS.get(name, group)
        if name != without:
            flags.append(_setting_flag(setting, group))
    return together(*flags)


def _known_encoding(
    context: click.Context, option: click.Parameter, name: str | None
) -> str | None:
    try:
        io.TextIOWrapper(io.BytesIO(), name or "utf-8")
    except LookupError as error:
        raise click.BadParameter(
            f"{name!r} is not a text encoding. Try cp1252 or utf-16."
        ) from error
    return name


def _delimiter(context: click.Context, option: click.Parameter, typed: str | None) -> str | None:
    if typed in ("\\t", "tab"):  # a tab is hard to type
        return "\t"
    if typed is not None and (not typed or set(typed) & set('"\r\n')):
        raise click.BadParameter(f"{typed!r} cannot separate cells. Give a mark such as '|'.")
    return typed


def take_layout(flags: dict[str, Any]) -> Layout:
    """Remove the flags for reading files from a command's keywords, and return them as a Layout."""
    names = [each.name for each in fields(Layout) if each.name in flags]
    return Layout(**{name: flags.pop(name) for name in names})


model = click.argument("model", type=click.Path(path_type=Path))
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as one JSON object."
)
vectors = click.option(
    "--vectors",
    metavar="NAME|PATH",
    help="Word vectors: a fetched name or a file (default: the teacher's, or else word2vec or "
    "e5 if fetched).",
)
unlabelled = _teaching_flag(
    "--unlabelled",
    "--unlabeled",
    everyday=True,
    metavar="PATH",
    multiple=True,
    help="Texts without labels: a file of lines, a table or a folder. May be repeated.",
)
teacher = _teaching_flag(
    "--teacher",
    everyday=True,
    metavar="NAME|PATH",
    help="Learn from this transformer: a name on the Hugging Face hub, or a folder.",
)
label_names = _teaching_flag(
    "--labels",
    "label_names",
    everyday=True,
    metavar="FILE",
    help="The classes: a name on each line, which a tab and a description may follow.",
)
teaching = together(
    teacher,
    unlabelled,
    _teaching_flag(
        "--teacher-texts",
        type=click.IntRange(min=1),
        metavar="N",
        help=f"Most texts that the teacher labels (default: {DEFAULT_TEACHER_TEXTS:,}).",
    ),
)
engine = flag(
    "--engine",
    group=HARDWARE,
    type=click.Choice(ENGINES),
    default="auto",
    help="auto uses the C engine if it is built.",
)
threads_option = partial(
    flag, "--threads", group=HARDWARE, type=click.IntRange(1, 256), metavar="N"
)
threads = threads_option(help="Threads (default: the usable cores, up to 8).")

_column_flag = partial(_reading_flag, everyday=True, metavar="COLUMN", multiple=True)
_text_column = _column_flag(
    "--text-column",
    "text_columns",
    help="The texts' column: a name, or a number from 1. Repeat it to join several.",
)
_label_column = _column_flag(
    "--label-column",
    "label_columns",
    help="The labels' column: a name, or a number from 1. Repeat it for columns of 0 and 1.",
)
group_column = _reading_flag(
    "--group-column",
    metavar="COLUMN",
    help="Keep rows with the same value here, such as a customer, on one side of every split.",
)
_label_separator = _reading_flag(
    "--label-separator",
    metavar="TEXT",
    help="Split each label cell at this, for several labels a row.",
)
_delimiter_option = _reading_flag(
    "--delimiter",
    metavar="C",
    callback=_delimiter,
    help="The mark between cells, if it is not a comma, a semicolon or a tab.",
)
_encoding = _reading_flag(
    "--encoding",
    metavar="NAME",
    callback=_known_encoding,
    help="The input's encoding (default: UTF-8).",
)
layout = together(_text_column, _label_column, _label_separator, _delimiter_option, _encoding)
text_layout = together(_text_column, _delimiter_option, _encoding)  # for files without labels
