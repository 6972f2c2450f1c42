"""Runs a sentcnn command on one thread, and then says where its processor time went.

python benchmarks/stages.py predict MODEL FILE --threads 1 > /dev/null
"""

import sys
import time
from collections import Counter
from typing import Any

from sentcnn.cli import main

seconds: Counter[str] = Counter()


def charge(stage: str, owner: Any, name: str) -> None:
    """Add the time of each call of `owner.name` to `stage`."""
    function = getattr(owner, name)

    def timed(*arguments: Any, **keywords: Any) -> Any:
        if not seconds:
            seconds["start"] = time.process_time()
        began = time.process_time()
        try:
            return function(*arguments, **keywords)
        finally:
            seconds[stage] += time.process_time() - began

    setattr(owner, name, timed)


def run() -> None:
    from sentcnn.core.engines.table import ByteRounding, Int16Rounding, ProjectionTable
    from sentcnn.core.linear.term import LinearTerm
    from sentcnn.core.text.vocabulary import Vocabulary

    charge("encoder", Vocabulary, "_encode")
    charge("finding and filling rows", ProjectionTable, "rows_of")
    for rounding in (ByteRounding, Int16Rounding):
        charge("pooling", rounding, "pool")
        charge("output layer", rounding, "logits")
    charge("linear term", LinearTerm, "add_logits")
    main(sys.argv[1:], standalone_mode=False)
    total = time.process_time()
    seconds["reading and writing"] = total - seconds.total()
    shares = (f"{stage} {value:.2f} s ({value / total:.0%})" for stage, value in seconds.items())
    print(f"{total:.2f} s: {', '.join(shares)}", file=sys.stderr)


if __name__ == "__main__":
    run()
