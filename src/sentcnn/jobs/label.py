"""The work of `sentcnn label`: choose the texts, ask about those that have no row, and report."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sentcnn.core.inference.metrics import score_measures
from sentcnn.errors import SentCNNError
from sentcnn.examples import Labels, SourcedText
from sentcnn.files.corrections import are_similar, text_key
from sentcnn.files.label_names import as_label_names, read_label_names
from sentcnn.files.labelled import read_labelled
from sentcnn.files.labels import SCORE, labels_in_cells, merge_spellings
from sentcnn.files.layout import Layout
from sentcnn.files.sequences import as_texts
from sentcnn.files.source import display_name, open_source
from sentcnn.files.table import read_whole_table
from sentcnn.files.texts import read_unlabelled
from sentcnn.jobs.review.entries import cell
from sentcnn.labelling import DEFAULT_COUNT, DEFAULT_JOBS, DEFAULT_MODEL
from sentcnn.labelling.asking import ask
from sentcnn.labelling.chat import ChatLabeller
from sentcnn.labelling.entailment import EntailmentLabeller
from sentcnn.labelling.policy import Answer, Policy
from sentcnn.labelling.service import Service
from sentcnn.labelling.sheet import Row, Sheet, as_row, only_writer
from sentcnn.system.files import check_stdout, check_writable
from sentcnn.system.listener import QUIET, Listener, LoggingListener
from sentcnn.teaching.texts import sample

MAX_SEARCHED_BYTES = 64 << 20  # of a file in which true labels are looked for without being asked


@dataclass(frozen=True)
class Order:
    """Who is to label, by what policy, and where the answers go."""

    policy: Policy
    model: str | None
    url: str | None
    jobs: int
    output: Path | None
    listener: Listener

    def __post_init__(self) -> None:
        if self.url is not None and not self.model:
            raise SentCNNError("--url needs --model, the name of one of that server's models.")
        if self.jobs < 1:
            raise SentCNNError("jobs must be 1 or more")
        if self.output and self.output.suffix.lower() != ".csv":
            raise SentCNNError(f"the labels are a CSV file, so end {self.output} in .csv")

    @property
    def model_name(self) -> str:
        return self.model or DEFAULT_MODEL


def read_policy(
    names: str, instructions: str | None, multi_label: bool, layout: Layout, listener: Listener
) -> Policy:
    lines = open_source(instructions, layout.encoding).lines() if instructions else ()
    text = "\n".join(line.rstrip() for line in lines).strip()
    return Policy(read_label_names(names, layout, listener), text, multi_label)


def label_files(
    order: Order, sources: Sequence[str], layout: Layout, count: int | None, others: Sequence[Any]
) -> dict[str, Any]:
    """The dict of `label --json`. `others` are the further inputs, which must not be written to."""
    assert order.output
    check_stdout([*sources, *others, order.output])
    check_writable(order.output, [*sources, *others])
    truth: dict[str, Labels] = {}
    listed: list[Row] = []
    plain = []
    for source in sources:
        review, true_labels = _read_table(source, layout, order.policy)
        if any(map(_is_blank, review)):
            listed += review
        else:
            plain.append(source)
            truth |= true_labels
    blanks = list(filter(_is_blank, listed))
    texts = read_unlabelled(plain, layout, order.listener, flags_are_theirs=True)
    chosen = sample(texts, count or DEFAULT_COUNT)
    wanted = blanks[:count] + list(map(_new_row, chosen))
    if not wanted:
        raise SentCNNError("there are no texts to label. Check that these are the right files.")
    # The others are a person's, even if they began as the answers of another model.
    copied = [r if r["old_label"] else r | {"labelled_by": ""} for r in listed if not _is_blank(r)]
    rows, report = _label(order, wanted, copied)
    labels = _labels(rows, "label", order.policy).values()
    counts = Counter(name for row in labels for name in row or ())
    report["classes"] = {name: counts[name] for name in [*order.policy.names, *counts]}
    return {"output": str(order.output)} | report | _compare(rows, truth, order.policy)


def label(
    texts: Iterable[str],
    label_names: Iterable[Any] | Mapping[Any, str],
    *,
    model: str | os.PathLike[str] | None = None,
    url: str | None = None,
    instructions: str = "",
    multi_label: bool = False,
    jobs: int = DEFAULT_JOBS,
    output: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> list[Any]:
    """Have a slow model label every text: a chat model at `url`, or else an NLI model.

    `label_names` is a list of the classes, or a dict of their descriptions. Each text gets a label
    as a string, with `multi_label` a list of them, or None if the model gave none. `output` is a
    CSV that keeps each answer as it comes, so that no later call asks for it again.
    """
    policy = Policy(as_label_names(label_names), instructions.strip(), multi_label)
    strings, path = as_texts(texts), None if output is None else Path(output)
    if path:
        check_writable(path)
    numbered = [SourcedText(text.strip(), "", line) for line, text in enumerate(strings, 1)]
    with LoggingListener(progress) as listener:
        order = Order(policy, None if model is None else str(model), url, jobs, path, listener)
        rows, _ = _label(order, [_new_row(each) for each in numbered if each.text], [])
    answers = _labels(rows, "label", policy)
    return [_spelt(answers.get(_key(text)), policy) for text in strings]


def _label(order: Order, wanted: list[Row], copied: list[Row]) -> tuple[dict[str, Row], dict]:
    """The row of each `wanted` text that now has one, by its key, and the counts of this run."""
    signature = order.policy.signature(order.model_name)
    distinct: dict[str, Row] = {}
    for row in wanted:
        distinct.setdefault(_key(row["text"]), row)
    with only_writer(order.output) if order.output else nullcontext():
        texts = [row["text"] for row in wanted + copied]
        sheet = order.output and Sheet(order.output, signature, texts, order.listener)
        have = _by_original(sheet.rows if sheet else [], wanted + copied)
        missing = [row for key, row in distinct.items() if key not in have]

        def keep(position: int, answer: Answer) -> None:
            label = cell("label", answer.label)
            row = missing[position] | {"label": label, "suggested": label, "labelled_by": signature}
            if sheet:
                sheet.add(row)
            have[_key(row["text"])] = row

        try:
            if missing:
                _ask(order, [row["text"] for row in missing], len(distinct), keep)
        except SentCNNError:
            if sheet and have:
                order.listener.notice(f"{order.output} has the answers so far. A new run goes on.")
            raise
        for row in copied:
            if sheet and _key(row["text"]) not in have:
                sheet.add(row)
    rows = {key: have[key] for key in distinct if key in have}
    failed, labelled = len(distinct) - len(rows), sum(bool(row["label"]) for row in rows.values())
    counts = {"texts": len(distinct), "asked": len(missing) - failed, "labelled": labelled}
    counts |= {"unlabelled": len(rows) - labelled, "failed": failed}
    return rows, {"labelled_by": signature} | counts


def _ask(order: Order, texts: list[str], total: int, keep: Callable[[int, Answer], None]) -> None:
    """Say what asking about these of the `total` texts will take, and then ask."""
    policy, model, stopping = order.policy, order.model_name, threading.Event()
    labeller: EntailmentLabeller | ChatLabeller
    if order.url is None:  # torch has threads of its own
        labeller, jobs = EntailmentLabeller(policy, model, order.listener), 1
    else:
        labeller, jobs = ChatLabeller(policy, Service(order.url, model, stopping)), order.jobs
    cost = labeller.describe(texts)
    order.listener.notice(f"Asking {model} about {len(texts):,} of {total:,} texts: {cost}")
    ask(labeller, texts, keep, jobs, stopping, order.listener)


def _key(text: str) -> str:
    """What a text and its cell in the file have in common."""
    return text_key(text.encode(errors="replace").decode())


def _new_row(text: SourcedText) -> Row:
    return as_row([], []) | {"text": text.text, "file": text.file, "line": str(text.line)}


def _by_original(rows: list[Row], originals: list[Row]) -> dict[str, Row]:
    """`rows` by their keys, and those whose texts were edited also by their originals' keys."""
    found = {_key(row["text"]): row for row in rows}
    keys = {_key(row["text"]) for row in originals}
    strays = {(row["file"], row["line"]): row for key, row in found.items() if key not in keys}
    for original in originals if 2 * len(strays) < len(found) else ():  # else TEXTS have changed
        row = strays.get((original["file"], original["line"]))
        if row and row["file"] and are_similar(original["text"], row["text"]):
            found.setdefault(_key(original["text"]), row)
    return found


def _is_blank(row: Row) -> bool:
    """Whether a row of a review has no label of a person's, and corrects no other row."""
    is_models = bool(row["labelled_by"]) and row["label"] == row["suggested"]
    return bool(row["text"]) and not row["old_label"] and (is_models or not row["label"])


def _read_table(source: str, layout: Layout, policy: Policy) -> tuple[list[Row], dict[str, Labels]]:
    """A source's rows if it is a review, and each text's true labels if it has the policy's."""
    path, is_asked = Path(source), bool(layout.label_columns)
    if not (is_asked or (path.is_file() and path.stat().st_size <= MAX_SEARCHED_BYTES)):
        return [], {}
    if source == "-":
        raise SentCNNError("--label-column needs TEXTS to be a file. Save standard input first.")
    try:
        data = read_labelled(source, replace(layout, is_part=True), QUIET, list(policy.names))
    except SentCNNError:
        if is_asked:
            raise
        return [], {}
    review = []
    if data.corrections is not None:
        table = read_whole_table(source, layout, (), QUIET)
        review = [as_row(table.header.names, cells) for cells in table.rows.cells if any(cells)]
    rows = data.train
    fitting = [at for at, labels in enumerate(rows.labels) if _fits(labels, policy)]
    if 2 * len(fitting) <= len(rows):  # the column that was guessed holds something else
        if is_asked:
            raise SentCNNError(
                f"most labels of {display_name(source)} are not in --labels. Spell them alike."
            )
        fitting = []
    true = (at for at in fitting if not (rows.provenance and rows.provenance[at].model))
    return review, {_key(rows.texts[at]): rows.labels[at] for at in true}


def _fits(labels: Labels, policy: Policy) -> bool:
    if not policy.is_rubric:
        return all(label in policy.names for label in labels)
    steps = [_score((name,)) for name in policy.names]
    return min(steps) <= _score(labels) <= max(steps)


def _score(labels: Labels) -> float:
    is_number = len(labels) == 1 and SCORE.fullmatch(labels[0])
    return float(labels[0].replace(",", ".")) if is_number else float("nan")


def _labels(rows: dict[str, Row], column: str, policy: Policy) -> dict[str, Labels | None]:
    """Each row's labels in that column, as the policy spells them."""
    cells = [row[column] for row in rows.values()]
    found = labels_in_cells(cells, None, lambda at: "a row of the labels", policy.multi_label)
    spelt = merge_spellings([found[each] for each in cells], list(policy.names), "", QUIET)
    return dict(zip(rows, spelt, strict=True))


def _spelt(labels: Labels | None, policy: Policy) -> str | list[str] | None:
    if labels is None:
        return None
    return labels[0] if len(labels) == 1 and not policy.multi_label else list(labels)


def _compare(rows: dict[str, Row], truth: dict[str, Labels], policy: Policy) -> dict[str, Any]:
    """The labeller's own answers against the true labels. No answer counts as a wrong one."""
    answers = _labels(rows, "suggested", policy)
    checked = [key for key in rows if key in truth]
    disagreements = [
        {
            "text": rows[key]["text"],
            "label": _spelt(truth[key], policy),
            "suggested": _spelt(answers[key], policy),
        }
        for key in checked
        if (answer := answers[key]) is None or set(answer) != set(truth[key])
    ]
    agreement = 1 - len(disagreements) / len(checked) if checked else None
    report: dict[str, Any] = {"checked": len(checked), "agreement": agreement}
    if policy.is_rubric:
        pairs = [
            (_score(answer), _score(truth[key])) for key in checked if (answer := answers[key])
        ]
        report |= score_measures(*np.transpose(pairs)) if pairs else {}
    return report | {"disagreements": disagreements}
