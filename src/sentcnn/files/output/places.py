"""Refuses a run in which an output would be lost, or a row would reach the folder twice."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from sentcnn.errors import SentCNNError
from sentcnn.files.output.folder import ERRORS, INNER_ANNEX, Folder, Receipt
from sentcnn.files.shards import Shard, is_hidden
from sentcnn.files.source import TABLE_SUFFIXES, is_folder, split_compression_suffix, suffix_of
from sentcnn.system.code import digest
from sentcnn.system.listener import Listener
from sentcnn.system.remote import (
    file_system,
    is_local,
    is_url,
    is_web_address,
    remote_errors,
    without_secrets,
)


def output_name(name: str, suffix: str) -> str:
    """The name of the output for the input `name`. `suffix` is that of a new format, or empty."""
    stem, compression = split_compression_suffix(name)
    own = PurePosixPath(stem).suffix
    if own.lower() == ".zip":  # the one file inside is written unpacked
        return output_name(stem.removesuffix(own), suffix) + compression
    if not suffix or own.lower() == suffix:
        return name
    return stem.removesuffix(own if own.lower() in (".txt", ".xlsx") else "") + suffix + compression


def check_places(sources: Sequence[str], shards: Sequence[Shard], location: str) -> None:
    """No output may take the place of an input or of another output, and no input come twice."""
    root, location = _real(location), without_secrets(location)
    for source in filter(is_folder, sources):
        above = _real(source)
        inner = root.removeprefix(above).split("/")
        if f"{root}/".startswith(f"{above}/") and not any(map(is_hidden, inner)):
            raise SentCNNError(
                f"{location} is within {without_secrets(source)}, so its files would be read as "
                "inputs next time. Choose a folder outside it."
            )
    inputs: dict[str, Shard] = {}
    for shard in shards:
        if (first := inputs.setdefault(_real(shard.path), shard)) is not shard and shard.size:
            raise SentCNNError(
                f"{_both(first, shard)} are one file, whose rows would be written twice. "
                "Remove the link, or name only one of them."
            )
    owners: dict[str, Shard] = {}
    for shard in shards:
        suffix = suffix_of(shard.name.removesuffix(".zip"))
        new_suffix = ".csv" if suffix == ".xlsx" else "" if suffix in TABLE_SUFFIXES else ".tsv"
        for name in {shard.name, output_name(shard.name, new_suffix)}:
            if f"{root}/{name}" in inputs or name in (INNER_ANNEX, ERRORS):
                raise SentCNNError(f"{location} holds the input {name}. Choose another folder.")
            if owners.setdefault(name, shard) is not shard:
                raise SentCNNError(
                    f"{_both(owners[name], shard)} would both be written to {name}. "
                    "Name the folder above them, rename one, or give each a folder of its own."
                )


def origin_of(shard: Shard, folder: Folder) -> str:
    """Where an input is. On a disk it is relative, so that both may be moved or mounted anew."""
    path = _real(shard.path)
    if not is_url(path) and not is_url(folder.location):
        with suppress(ValueError):  # Windows has no path from one drive to another
            return Path(os.path.relpath(path, folder.location)).as_posix()
    return path


def check_earlier_outputs(
    folder: Folder, receipts: Sequence[Receipt], wanted: dict[str, Receipt], listener: Listener
) -> None:
    """Compare the folder's outputs with those that are wanted, by the names of their inputs."""
    names = {each.origin: name for name, each in wanted.items()}
    new = wanted.keys() - {receipt.input for receipt in receipts}
    inputs = {_path_of(origin, folder) for origin in names}
    others = []
    for receipt in receipts:
        name, output = receipt.input, folder.place_of(receipt.outputs[0])
        earlier = _path_of(receipt.origin, folder) if receipt.origin else "a run of sentcnn 0.3"
        problem = None
        if output in inputs:  # through a link
            raise SentCNNError(
                f"{folder.place_of()} holds the input {output}. Choose another folder."
            )
        if name not in wanted:
            others.append(output)
            if receipt.origin in names:
                problem = f"which would be written again as {names[receipt.origin]}"
            elif new and receipt.origin and _exists(earlier) is False:
                problem = f"which is gone. If {min(new)} has its rows, they would be there twice"
        elif receipt.origin != (origin := wanted[name].origin):
            # The key shows an input that was only moved, or one whose origin was not recorded.
            if receipt.key != wanted[name].key or (receipt.origin and _exists(earlier)):
                problem = f"and may not be replaced by that of {_path_of(origin, folder)}"
            else:
                folder.write_receipt(receipt._replace(origin=origin))
        if problem:
            raise SentCNNError(
                f"{output} is the output of {earlier}, {problem}. "
                "Choose another folder, or move that output away."
            )
    if others:
        listener.warning(
            f"The summary leaves out the outputs of other inputs, such as {others[0]}. "
            f"The folder has {len(others):,}."
        )


def _both(first: Shard, second: Shard) -> str:
    return f"{without_secrets(first.path)} and {without_secrets(second.path)}"


def _real(path: str) -> str:
    """One spelling for each place: without links, and with `s3://` for `s3a://`."""
    if is_web_address(path):  # its query may tell files apart, and may be a secret
        query, address = path.partition("?")[2], without_secrets(path)
        return f"{address}?{digest(query)[:8]}" if query else address
    if is_url(path):
        system, inner = file_system(path)
        if not is_local(system):
            scheme = system.unstrip_protocol(inner).partition("://")[0]
            return f"{scheme}://{without_secrets(path).partition('://')[2].rstrip('/')}"
        path = inner
    return Path(os.path.realpath(path)).as_posix()


def _path_of(origin: str, folder: Folder) -> str:
    if is_url(origin):
        return origin
    return Path(os.path.normpath(Path(folder.location, origin))).as_posix()


def _exists(path: str) -> bool | None:
    """None if that cannot be told, since a URL is recorded without the secrets that open it."""
    if not is_web_address(path):
        with suppress(SentCNNError), remote_errors("read", path):
            system, inner = file_system(path)
            return system.exists(inner)
    return None
