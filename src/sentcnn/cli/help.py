"""`--help` with a command's everyday flags, and `--help-all` with every flag in titled groups."""

import inspect
from typing import Any

import click

MAIN_GROUP = "Options"
MAX_FLAGS_IN_HELP = 30  # a command with more shows only its everyday ones
# click ends lines at hyphens, even within a flag such as --top-k, so this stands in for them.
NON_BREAKING_HYPHEN = "\u2011"


class Flag(click.Option):
    """An option that names its group in the help. A plain option is everyday, in MAIN_GROUP."""

    def __init__(self, *names: Any, group: str, everyday: bool = False, **keywords: Any) -> None:
        super().__init__(*names, **keywords)
        self.group, self.everyday = group, everyday


def help_text(context: click.Context, in_full: bool) -> str:
    """The usage line, the description, and all of the command's flags or the everyday ones."""
    command, page = context.command, context.make_formatter()
    command.format_usage(context, page)
    page.write_paragraph()
    with page.indentation():
        page.write_text(inspect.cleandoc(command.help or "").replace("-", NON_BREAKING_HYPHEN))

    groups: dict[str, list[tuple[str, str]]] = {MAIN_GROUP: []}
    left_out = 0
    for option in command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            entry = record[0], record[1].replace("-", NON_BREAKING_HYPHEN)
            if in_full or len(command.params) <= MAX_FLAGS_IN_HELP:
                groups.setdefault(getattr(option, "group", MAIN_GROUP), []).append(entry)
            elif getattr(option, "everyday", True):
                groups[MAIN_GROUP].append(entry)
            else:
                left_out += 1
    for title, entries in groups.items():
        with page.section(title):
            page.write_dl(entries, col_max=24)
    if left_out:
        page.write_paragraph()
        page.write_text(f"To see {left_out} more flags, run: {context.command_path} --help-all")
    return page.getvalue().replace(NON_BREAKING_HYPHEN, "-").rstrip()
