"""The `sentcnn` command. Each command has a file, and imports its heavy parts when it runs."""

import atexit
import gc
import os
from typing import Any

import click

from sentcnn.cli import bench, evaluate, export, fetch, inspect, label, predict, review, train
from sentcnn.cli.display import print_text
from sentcnn.cli.help import MAX_FLAGS_IN_HELP, help_text
from sentcnn.errors import SentCNNError
from sentcnn.system.process import ReaderGone, cleaning_up_on_signals, guard_streams


class _Group(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        guard_streams()
        with cleaning_up_on_signals():
            return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        """Turn what a user can mend into one line and an exit code."""
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)
        except ReaderGone:
            ctx.exit(0)
        except SentCNNError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        except MemoryError:
            message = "out of memory. Try fewer rows or a smaller model."
        print_text(f"Error: {message}", err=True)
        raise click.exceptions.Exit(1)


def _show_help(context: click.Context, flag: click.Parameter, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        click.echo(help_text(context, in_full=flag.name == "help_all"))
        context.exit()


def _with_help(command: click.Command) -> click.Command:
    click.help_option("-h", "--help", callback=_show_help)(command)
    is_short = len(command.params) < MAX_FLAGS_IN_HELP
    return click.help_option(
        "--help-all", help="Show every flag and exit.", hidden=is_short, callback=_show_help
    )(command)


@click.group(
    "sentcnn",
    _Group,
    commands=[
        _with_help(module.command)
        for module in (fetch, label, train, predict, evaluate, review, inspect, bench, export)
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="sentcnn")
@click.pass_context
def main(context: click.Context) -> None:
    """Train a model that labels or scores text, and run it. It is Kim's (2014) CNN."""
    # NumPy's BLAS would start a spinning thread for each core, and sentcnn gives it no large work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # torch's idle threads would spin too, which makes it crawl beside another busy process.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Searching the imported modules for cycles would take a fifth of a short `predict`.
    atexit.register(gc.freeze)
    if context.invoked_subcommand == "predict":
        gc.set_threshold(100_000)
