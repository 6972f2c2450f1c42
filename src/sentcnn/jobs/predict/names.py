"""The names of the fields that `predict` adds to a table's rows."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from sentcnn.jobs.predict.blocks import TableBlock
from sentcnn.reading.table import JsonCells
from sentcnn.system.listener import Listener


def unused_name(name: str, taken: Collection[str]) -> str:
    """`name`, with as many prefixes as it needs to differ from all that are taken."""
    while name in taken:
        name = f"predicted_{name}"
    return name


def with_taken_names(
    blocks: Iterable[TableBlock], fields: tuple[str, ...], source: str, listener: Listener
) -> Iterator[TableBlock]:
    """Give each block the names, of all rows so far, that could clash with the added `fields`.

    Rows of JSON differ in their keys. If one row has a `label`, then a prediction under that name
    in another row would pass for a true label.
    """
    taken: frozenset[str] = frozenset()
    for number, block in enumerate(blocks):
        objects = [row.original for row in block.rows if isinstance(row, JsonCells)]
        names = set(block.table.names).union(*objects)
        new = {name for name in names if name.endswith(fields)} - taken
        if number > 0 and (late := sorted(new.intersection(fields))):
            listener.notice(
                f"{source}: only later rows have the key {late[0]!r}. Earlier rows have the "
                f"prediction under that key, and the rest under 'predicted_{late[0]}'."
            )
        taken |= new
        yield replace(block, taken_names=taken)
