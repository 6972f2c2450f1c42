"""The flags that say how a file is to be read."""

import io
from typing import Any

import click

from sentcnn.cli.options import together
from sentcnn.files.layout import Layout


def _known_encoding(context: click.Context, flag: click.Parameter, name: str | None) -> str | None:
    try:
        io.TextIOWrapper(io.BytesIO(), name or "utf-8")
    except LookupError as error:
        raise click.BadParameter(
            f"{name!r} is not a text encoding. Try cp1252 or utf-16."
        ) from error
    return name


def _delimiter(context: click.Context, flag: click.Parameter, typed: str | None) -> str | None:
    if typed in ("\\t", "tab"):  # a tab is hard to type
        return "\t"
    if typed is not None and (not typed or set(typed) & set('"\r\n')):
        raise click.BadParameter(f"{typed!r} cannot separate cells. Give a mark such as '|'.")
    return typed


def take_layout(flags: dict[str, Any]) -> Layout:
    """Remove this module's flags from a command's keywords, and return them as a Layout."""
    return Layout(
        text_columns=flags.pop("text_column", ()),
        label_columns=flags.pop("label_column", ()),
        delimiter=flags.pop("delimiter", None),
        label_separator=flags.pop("label_separator", None),
        encoding=flags.pop("encoding", None),
        group_column=flags.pop("group_column", None),
    )


_text_column = click.option(
    "--text-column",
    metavar="COLUMN",
    multiple=True,
    help="The texts' column: a name, or a number from 1. Repeat it to join several.",
)
_label_column = click.option(
    "--label-column",
    metavar="COLUMN",
    multiple=True,
    help="The labels' column: a name, or a number from 1. Repeat it for columns of 0 and 1.",
)
group_column = click.option(
    "--group-column",
    metavar="COLUMN",
    help="Keep rows with the same value here, such as a customer, on one side of every split.",
)
_label_separator = click.option(
    "--label-separator",
    metavar="TEXT",
    help="Split each label cell at this, for several labels a row.",
)
_delimiter_option = click.option(
    "--delimiter",
    metavar="C",
    callback=_delimiter,
    help="The mark between cells, if it is not a comma, a semicolon or a tab.",
)
encoding = click.option(
    "--encoding",
    metavar="NAME",
    callback=_known_encoding,
    help="The input's encoding (default: UTF-8).",
)
layout = together(_text_column, _label_column, _label_separator, _delimiter_option, encoding)
text_layout = together(_text_column, _delimiter_option, encoding)  # for files without labels
