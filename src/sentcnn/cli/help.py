"""`--help` with the flags in titled groups, the everyday ones first, and no word broken."""

import inspect
import textwrap

import click

# A flag that is in none of these groups is shown last, under OTHERS.
GROUPS = {
    "Options": """
        --output --against --report --top --top-k --threshold --format --explain --neighbours
        --test --dev --recipe --precision --class-weight --vectors --variant --init
        --folds --seeds --from --force --remove --seed --json --help""",
    "Unlabelled text and a teacher": "--teacher --unlabelled --teacher-texts",
    "Reading files": "--text-column --label-column --label-separator --delimiter --encoding",
    "Hardware": "--threads --jobs --scheduler --engine --device",
    "The network": """
        --tokenizer --repair-typos --widths --maps --activation --vector-size --extra-words
        --ngrams""",
    "The length of training": """
        --epochs --patience --choose-by --dev-fraction --cross-validate --refit""",
    "Regularisation": "--dropout --word-dropout --weight-decay --max-norm --label-smoothing",
    "The optimiser": """
        --batch-size --learning-rate --vector-rate --anneal --rho --epsilon --int8-search
        --word-range --filter-range --output-range""",
}
OTHERS = "More options"
FLAG_COLUMNS = 28  # a flag's description starts after these


def with_grouped_help(command: click.Command) -> click.Command:
    """The same command, whose -h and --help print `help_text`."""
    return click.help_option("-h", "--help", callback=_show_help)(command)


def _show_help(context: click.Context, option: click.Parameter, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        click.echo(help_text(context))
        context.exit()


def help_text(context: click.Context) -> str:
    """The usage line, the description and the groups of flags, at the terminal's width."""
    command = context.command
    width = context.make_formatter().width
    sections = [command.get_usage(context)]
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        sections.append(_fill(paragraph, width, "  ", "  "))
    for title, options in _grouped_options(command).items():
        records = filter(None, (option.get_help_record(context) for option in options))
        entries = [_entry(flags, description, width) for flags, description in records]
        sections.append("\n".join([f"{title}:", *entries]))
    return "\n\n".join(sections)


def _grouped_options(command: click.Command) -> dict[str, list[click.Option]]:
    options = [each for each in command.params if isinstance(each, click.Option)]
    option_of_flag = {flag: option for option in options for flag in option.opts}
    groups = {
        title: [option_of_flag[flag] for flag in flags.split() if flag in option_of_flag]
        for title, flags in GROUPS.items()
    }
    listed = {option for group in groups.values() for option in group}
    groups[OTHERS] = [option for option in options if option not in listed]
    return {title: group for title, group in groups.items() if group}


def _entry(flags: str, description: str, width: int) -> str:
    """The description stands beside the flags, or under them if they are long."""
    heading, indent = f"  {flags}  ", " " * FLAG_COLUMNS
    if len(heading) <= FLAG_COLUMNS:
        return _fill(description, width, heading.ljust(FLAG_COLUMNS), indent)
    return f"{heading.rstrip()}\n{_fill(description, width, indent, indent)}"


def _fill(text: str, width: int, first_indent: str, indent: str) -> str:
    """Unlike click's own wrapping, this never ends a line inside a word such as --top-k."""
    return textwrap.fill(
        text,
        width,
        initial_indent=first_indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
