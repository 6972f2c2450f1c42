"""`--help` with a command's everyday flags, and `--help-all` with every flag in titled groups."""

import inspect
from functools import partial

import click

# The flags that `--help` shows. A command that is not listed here shows all of its own.
EVERYDAY = {
    "train": """
        --output --test --recipe --precision --vectors --teacher --unlabelled --labels --init
        --task --text-column --label-column --json --help --help-all""",
    "bench": """
        --variant --recipe --vectors --test --folds --seeds --teacher --unlabelled
        --text-column --label-column --jobs --json --help --help-all""",
}
# A flag that is in none of these groups is shown last, under OTHERS.
GROUPS = {
    "Options": """
        --output --against --report --top --random --top-k --threshold --format --field --explain
        --neighbours --test --dev --task --recipe --precision --class-weight --vectors --variant
        --init --folds --seeds --from --force --remove --seed --json --help --help-all""",
    "Scoring and filtering": "--score --keep-above --keep-below --keep-top",
    "Unlabelled text and a teacher": "--teacher --unlabelled --labels --teacher-texts",
    "Reading files": """
        --text-column --label-column --group-column --label-separator --delimiter --encoding""",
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
# click ends lines at hyphens, even within a flag such as --top-k, so this stands in for them.
NON_BREAKING_HYPHEN = "\u2011"


def with_grouped_help(command: click.Command) -> click.Command:
    """Give the command -h, --help and --help-all, and return it."""
    is_long = command.name in EVERYDAY
    click.help_option("-h", "--help", callback=partial(_show_help, in_full=not is_long))(command)
    return click.help_option(
        "--help-all",
        help="Show every flag and exit.",
        hidden=not is_long,
        callback=partial(_show_help, in_full=True),
    )(command)


def _show_help(context: click.Context, _: click.Parameter, asked: bool, *, in_full: bool) -> None:
    if asked and not context.resilient_parsing:
        click.echo(help_text(context, in_full))
        context.exit()


def help_text(context: click.Context, in_full: bool) -> str:
    """The usage line, the description, and all of the command's flags or the everyday ones."""
    command, page = context.command, context.make_formatter()
    command.format_usage(context, page)
    page.write_paragraph()
    with page.indentation():
        page.write_text(inspect.cleandoc(command.help or "").replace("-", NON_BREAKING_HYPHEN))

    shown = GROUPS if in_full else {"Options": EVERYDAY[str(command.name)]}
    groups = _grouped_options(command, shown)
    left_out = [] if in_full else groups.pop(OTHERS)
    for title, options in groups.items():
        records = filter(None, (option.get_help_record(context) for option in options))
        with page.section(title):
            page.write_dl(
                [(flags, text.replace("-", NON_BREAKING_HYPHEN)) for flags, text in records],
                col_max=24,
            )
    if left_out:
        page.write_paragraph()
        page.write_text(
            f"To see {len(left_out)} more flags, run: {context.command_path} --help-all"
        )
    return page.getvalue().replace(NON_BREAKING_HYPHEN, "-").rstrip()


def _grouped_options(
    command: click.Command, flags_by_title: dict[str, str]
) -> dict[str, list[click.Option]]:
    """The command's options by title, with those that no title lists under OTHERS."""
    options = [each for each in command.params if isinstance(each, click.Option)]
    option_of_flag = {flag: option for option in options for flag in option.opts}
    groups = {
        title: [option_of_flag[flag] for flag in flags.split() if flag in option_of_flag]
        for title, flags in flags_by_title.items()
    }
    listed = {option for group in groups.values() for option in group}
    groups[OTHERS] = [option for option in options if option not in listed]
    return {title: group for title, group in groups.items() if group}
