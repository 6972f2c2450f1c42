"""The arguments and flags that several commands share."""

from collections.abc import Callable
from dataclasses import Field
from functools import partial
from pathlib import Path
from typing import Any

import click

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

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _setting_flag(setting: Field) -> Decorator:
    flag = flag_of(setting.name)

    def check(context: click.Context, flag: click.Parameter, value: Any) -> Any:
        if setting.name == "widths" and value is not None:
            value = [click.INT.convert(width, flag, context) for width in value.split(",")]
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
    return click.option(
        f"{flag}/--no-{flag[2:]}" if setting.type is bool else flag,
        help=f"{setting.metadata['help']} ({_defaults(setting)})",
        callback=check,
        **kinds.get(setting.type, {"metavar": "N,N,..."}),
    )


def _defaults(setting: Field) -> str:
    if setting.name == "variant":
        return "default: non-static if there are vectors, else rand"
    if setting.name == "recipe":
        return f"default: {DEFAULT_RECIPE}"
    if setting.name == "precision":
        return "default: every text is answered"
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
    return together(*(_setting_flag(each) for name, each in FIELDS.items() if name != without))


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
unlabelled = click.option(
    "--unlabelled",
    "--unlabeled",
    metavar="PATH",
    multiple=True,
    help="Texts without labels: a file of lines, a table or a folder. May be repeated.",
)
teacher = click.option(
    "--teacher",
    metavar="NAME|PATH",
    help="Learn from this transformer: a name on the Hugging Face hub, or a folder.",
)
label_names = click.option(
    "--labels",
    "label_names",
    metavar="FILE",
    help="The classes: a name on each line, which a tab and a description may follow.",
)
teaching = together(
    teacher,
    unlabelled,
    click.option(
        "--teacher-texts",
        type=click.IntRange(min=1),
        metavar="N",
        help=f"Most texts that the teacher labels (default: {DEFAULT_TEACHER_TEXTS:,}).",
    ),
)
engine = click.option(
    "--engine",
    type=click.Choice(ENGINES),
    default="auto",
    help="auto uses the C engine if it is built.",
)
threads_option = partial(click.option, "--threads", type=click.IntRange(1, 256), metavar="N")
threads = threads_option(help="Threads (default: the usable cores, up to 8).")
