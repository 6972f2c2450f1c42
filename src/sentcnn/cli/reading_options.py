"""The flags that say how a file is to be read."""

import io
from typing import TYPE_CHECKING, Any

import click

from sentcnn.cli.options import together

if TYPE_CHECKING:
    from sentcnn.reading.labelled import Layout


def _known_encoding(context: click.Context, flag: click.Parameter, name: str | None) -> str | None:
    try:
        io.TextIOWrapper(io.BytesIO(), name or "utf-8")
    except LookupError as error:
        raise click.BadParameter(
            f"{name!r} is not a text encoding. Try cp1252 or utf-16."
        ) from error
    return name


def take_layout(flags: dict[str, Any]) -> "Layout":
    """Remove the flags of `layout` from a command's keywords, and return them as a Layout."""
    from sentcnn.reading.labelled import Layout

    names = "text_column", "label_column", "label_separator", "encoding"
    return Layout(**{name: flags.pop(name) for name in names})


encoding = click.option(
    "--encoding",
    metavar="NAME",
    callback=_known_encoding,
    help="The input's encoding (default: UTF-8).",
)
layout = together(
    click.option(
        "--text-column", metavar="COLUMN", help="The texts' column: a name, or a number from 1."
    ),
    click.option(
        "--label-column", metavar="COLUMN", help="The labels' column: a name, or a number from 1."
    ),
    click.option(
        "--label-separator",
        metavar="TEXT",
        help="Split each label cell at this, for several labels a row.",
    ),
    encoding,
)
