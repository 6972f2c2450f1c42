"""sentcnn fetch"""

import sys
from pathlib import Path

import click


@click.command("fetch")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write each data set into DIR as label<TAB>text files.",
)
@click.option("--force", is_flag=True, help="Fetch again what is already cached.")
@click.option(
    "--remove",
    is_flag=True,
    help="Delete each NAME from the cache instead. The NAME embeddings is the teachers' cache.",
)
@click.option(
    "--from",
    "source",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="Take the vectors NAME from a file that you already have.",
)
def command(
    names: tuple[str, ...], folder: Path | None, force: bool, remove: bool, source: Path | None
) -> None:
    """Download word vectors and the paper's data sets.

    With no NAME, list them all and show which are cached. For English vectors, e5 is the smallest
    download and word2vec is the paper's. SENTCNN_CACHE moves the cache, and SENTCNN_MIRROR is a
    base URL to download from in place of the usual hosts.
    """
    if not names and (folder or force or remove or source):
        raise click.UsageError("give a NAME. To list the names, run: sentcnn fetch")
    if remove and (folder or force or source):
        raise click.UsageError("--remove goes with no other option.")
    if source and (folder or len(names) > 1):
        raise click.UsageError("--from takes one NAME and no -o.")

    from sentcnn.cli.display import Display, print_table, print_text
    from sentcnn.jobs import fetch
    from sentcnn.resources import cache
    from sentcnn.resources.catalogue import NAMES

    if not names:
        headers = ["name", "what", "size", "cached", "credit", "terms"]
        rows = fetch.listing()
        if sys.stdout.isatty() and (own := rows[len(NAMES) :]):  # a path needs a wide column
            print_table(headers, rows[: len(NAMES)])
            click.echo()
            print_table(headers[:3], [row[:3] for row in own])
        else:
            print_table(headers, rows)
        print_text(f"Cache: {cache.cache_folder()}")
        return
    with Display() as display:
        if remove:
            for name in names:
                fetch.remove(name, display)
        elif source:
            fetch.register(names[0], source, display, force)
        else:
            for path in fetch.fetch_all(names, folder, display, force):
                click.echo(path)
