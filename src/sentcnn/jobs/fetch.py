"""Filling, listing and emptying the cache."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.files.datasets import load_dataset
from sentcnn.resources import cache, store
from sentcnn.resources.catalogue import DATASETS, NAMES, VECTORS, catalogue_entry
from sentcnn.resources.download import download
from sentcnn.resources.vector_files import MAX_MISSING_ROWS
from sentcnn.resources.vectors import import_stem, import_vectors
from sentcnn.system.files import check_writable, replacing
from sentcnn.system.listener import QUIET, Listener

EMBEDDINGS = "embeddings"  # the name by which the teachers' cache is listed and removed


class Item(NamedTuple):
    """A line of the listing."""

    name: str
    about: str
    size: str
    cached: str
    credit: str = ""
    terms: str = ""


def fetch(name: str, listener: Listener = QUIET, force: bool = False) -> None:
    """Make a catalogue entry ready for use. What is cached needs no network, unless forced."""
    entry = catalogue_entry(name)
    if cache.is_cached(name) and not force:
        return
    if name in VECTORS:
        _fetch_vectors(name, listener, force)
    else:
        for file in entry.files:
            download(file, listener, force)


def fetch_all(
    names: Sequence[str], folder: Path | None, listener: Listener = QUIET, force: bool = False
) -> list[Path]:
    """Fetch each name and, given a folder, write the data sets there. Returns the files written."""
    for name in names:
        catalogue_entry(name)  # a misspelt last name should not wait for the first one's download
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    written = []
    for name in dict.fromkeys(names):
        fetch(name, listener, force)
        listener.notice(f"{name} is in the cache.")
        if folder is not None and name in DATASETS:
            written += write_tsv(name, folder)
        elif folder is not None:
            listener.notice(f"Only data sets are written to {folder}. Use --vectors {name}.")
    return written


def _fetch_vectors(name: str, listener: Listener, force: bool) -> None:
    entry, folder = VECTORS[name], cache.store_path(name)
    with cache.locked(folder, listener):
        if cache.is_cached(name) and not force:  # another process fetched it meanwhile
            return
        cache.delete(cache.partial_path(folder))  # a killed import may hold the space needed
        needed = entry.download_size + entry.words * entry.size * 4
        for path in map(cache.download_path, entry.files):
            needed -= max(cache.size_on_disk(path), cache.size_on_disk(cache.partial_path(path)))
        cache.check_space(needed, f"fetching {name}")
        paths = [download(file, listener, force) for file in entry.files]
        import_vectors(paths[0], folder, listener, pieces=paths[1] if entry.of_pieces else None)
        cache.delete(*map(cache.download_path, entry.files))  # the hub's cache keeps its copies


def register(name: str, path: Path, listener: Listener = QUIET, force: bool = False) -> None:
    """Import a file that the user already has as the catalogue's vectors `name`."""
    if name not in VECTORS:
        raise SentCNNError(
            f"--from is for vectors, not {name!r}. Name one of: {', '.join(VECTORS)}."
        )
    entry, folder = VECTORS[name], cache.store_path(name)
    pieces = None
    if entry.of_pieces:
        path = path / entry.files[0].name if path.is_dir() else path
        pieces = path.with_name(entry.files[1].name)
    for needed in filter(None, (path, pieces)):
        if not needed.is_file():
            kind = "the model's folder" if pieces else "a vector file"
            raise SentCNNError(f"{needed} is not a file. Give --from the path of {kind}.")
    with cache.locked(folder, listener):
        if cache.is_cached(name) and not force:
            listener.notice(f"{name} is already in the cache. Add --force to replace it.")
            return
        import_vectors(path, folder, listener, pieces)
    # Copies are packed in several ways, so no checksum can tell whether this is the real one.
    vectors = store.WordVectors(folder)
    if abs(len(vectors) - entry.words) > MAX_MISSING_ROWS or vectors.size != entry.size:
        listener.notice(
            f"{path} has {len(vectors):,} words of size {vectors.size}; "
            f"the published {name} has {entry.words:,} of size {entry.size}."
        )
    listener.notice(f"{name} is in the cache.")


def write_tsv(name: str, folder: Path) -> list[Path]:
    """Write a fetched data set as NAME.tsv, or as one file for each of its standard splits."""
    data = load_dataset(name)
    parts = {"train": data.train, "dev": data.dev, "test": data.test}
    splits = {split: rows for split, rows in parts.items() if rows is not None}
    tables = {
        folder / (f"{name}.{split}.tsv" if len(splits) > 1 else f"{name}.tsv"): _as_tsv(examples)
        for split, examples in splits.items()
    }
    for path in tables:  # a copy that the user has edited must stay
        check_writable(path, replaceable=lambda old: old.read_bytes() == tables[old])
    for path, table in tables.items():
        with replacing(path) as file:
            file.write(table)
    return list(tables)


def _as_tsv(examples: Examples) -> bytes:
    rows = zip(examples.labels, examples.texts, strict=True)
    lines = (f"{label}\t{_quoted(text)}\n" for (label,), text in rows)
    return "".join(["label\ttext\n", *lines]).encode()


def _quoted(text: str) -> str:
    # Readers take a leading quote for quoting, so such a text must be quoted to keep it. The csv
    # module would quote a text with a quote anywhere, which tools that only split on tabs misread.
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text


def remove(name: str, listener: Listener = QUIET) -> None:
    """Free the space of a catalogue entry, the teachers' embeddings, or a vector file's import."""
    known = name in (*NAMES, EMBEDDINGS)
    if name == EMBEDDINGS:
        paths = [cache.embeddings_folder()]
    elif name in NAMES:
        files = catalogue_entry(name).files
        paths = [cache.store_path(name), *map(cache.download_path, files)]
        # SST-1 and SST-2 are one download, so they go together.
        name = " and ".join(other for other in NAMES if catalogue_entry(other).files == files)
    else:
        paths = [import_stem(Path(name))]
    freed = 0
    for path in paths:
        with cache.locked(path, listener):
            states = path.parent.glob(f"{path.name}-*") if not known else []  # of one vector file
            freed += cache.delete(path, cache.partial_path(path), *states)
    if freed:
        listener.notice(f"Removed {name} from the cache, freeing {cache.readable_size(freed)}.")
    elif known:
        listener.notice(f"The cache holds nothing of {name}.")
    else:
        raise SentCNNError(
            f"{name!r} is neither in the catalogue nor an imported file. "
            "To list both, run: sentcnn fetch"
        )


def listing() -> list[Item]:
    """The catalogue, the user's own vector files that were imported, and teachers' embeddings."""
    items = []
    for name in NAMES:
        entry = catalogue_entry(name)
        size = cache.readable_size(entry.download_size)
        items.append(Item(name, entry.about, size, _state(name), entry.credit, entry.terms))
    for folder in sorted(cache.store_path("file").parent.glob("file-*")):
        if cache.is_whole(folder):
            size = cache.readable_size(cache.size_on_disk(folder))
            items.append(Item(store.read_header(folder)["source"], "your vectors", size, "yes"))
    if files := sorted(cache.embeddings_folder().glob("*.sqlite")):
        teachers = dict.fromkeys(file.stem.rpartition("-")[0] for file in files)  # less the hash
        size = cache.readable_size(cache.size_on_disk(cache.embeddings_folder()))
        items.append(Item(EMBEDDINGS, f"texts embedded by {', '.join(teachers)}", size, "yes"))
    return items


def _state(name: str) -> str:
    """Whether a catalogue entry is cached: "yes", "partly" or "no"."""
    if cache.is_cached(name):
        return "yes"
    paths = [cache.download_path(file) for file in catalogue_entry(name).files]
    return "partly" if any(p.exists() or cache.partial_path(p).exists() for p in paths) else "no"
