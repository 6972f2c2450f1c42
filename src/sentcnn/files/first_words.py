"""Lines of "label, space, text". Any text has first words, so most of this is about refusing."""

import os
import re
from collections import Counter
from collections.abc import Collection

from sentcnn.errors import SentCNNError
from sentcnn.examples import Examples
from sentcnn.files.columns import Column
from sentcnn.files.formats import other_format
from sentcnn.files.layout import LABEL_NAMES, SENTENCE_OPENERS, looks_like_label
from sentcnn.system.listener import Listener

LABEL_SPACE_TEXT = '"label text" lines'
XML_TAG = re.compile(r"</\w|<\w+(?:$|>.)")  # but a label may be written `<pos>`


def split_first_word(line: str) -> list[str]:
    """A plain line as two cells: the first word, and the rest."""
    return [*line.split(None, 1), "", ""][:2]


def refuse_markup(words: Column, name: str) -> None:
    """Refuse YAML, Markdown and XML, whose lines begin with a few repeated marks."""
    keys = {word.removesuffix(":") for word in words.values if word.endswith(":")}
    has_headings = bool(keys) or any(word.startswith("#") for word in words.values)
    is_list = has_headings and words.mean(lambda word: word in ("-", "*")) > 0.25
    are_fields = "text" in keys and bool(keys & LABEL_NAMES)
    if is_list or are_fields:
        raise other_format(name, "YAML or a Markdown list")
    if words.mean(lambda word: bool(XML_TAG.match(word))) > 0.25:
        raise other_format(name, "XML or HTML")


def refuse_sentences(words: Column, known_labels: Collection[str], name: str) -> None:
    """Refuse lines without labels: their first words are many, or are words such as "the"."""
    if words.holds(known_labels) or words.mean(looks_like_label) > 0.9:
        return
    counts = Counter(words.values)
    seen_once = sum(count == 1 for count in counts.values())
    opens_sentences = words.mean(SENTENCE_OPENERS.__contains__) > 0.25
    if not opens_sentences and seen_once <= max(1, len(words.values) / 50):
        return
    shown = ", ".join(repr(word[:20]) for word, _ in counts.most_common(3))
    could_be_labels = not opens_sentences and seen_once <= len(words.values) / 10
    raise SentCNNError(
        f"{name} seems to have no labels: its lines begin with ordinary words ({shown}). "
        "Write each as label<TAB>text"
        + (", or pass --label-column 1 if the first word is the label." if could_be_labels else ".")
    )


def note_second_labels(examples: Examples, name: str, listener: Listener) -> None:
    """Point out fastText's format with another prefix, where only the first label is read."""
    classes = {label for labels in examples.labels for label in labels}
    prefix = os.path.commonprefix(list(classes))  # noqa: RUF071 (these are not paths)
    if len(classes) < 2 or not prefix or prefix.isalnum():
        return
    if count := sum(text.split(None, 1)[0] in classes for text in examples.texts):
        listener.notice(
            f"{name}: {count:,} texts begin with a second label, which is read as a word. "
            f"For several labels a row, replace {prefix!r} with '__label__'."
        )
