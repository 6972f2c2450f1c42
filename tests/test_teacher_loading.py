"""Loading a teacher: by folder or name, whole, with its own prefix, and with none of its code."""

import functools
import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from support import ROOT
from tiny_transformers import PIECES, SIZE, write_classifier

from sentcnn.errors import SentCNNError
from sentcnn.resources.cache import embeddings_folder
from sentcnn.resources.catalogue import E5_WEIGHTS
from sentcnn.system.listener import QUIET
from sentcnn.teaching.teacher import Teacher

RELEASED = ROOT / "tests" / "fixtures" / "0.2.0"
TEXT = "the film was good"
E5_CARD = 'Each input text should start with "query: " or "passage: ".'


def encoder(folder="encoder"):
    return Path(shutil.copytree(RELEASED / "encoder", folder))


def sentence_encoder(folder="encoder", **options):
    """An encoder as sentence-transformers saves one, with modules.json."""
    model = SentenceTransformer(str(RELEASED / "encoder"), device="cpu", **options)
    model.save(str(folder), create_model_card=False)
    return Path(folder)


def update(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def load(name):
    return Teacher(str(name), "cpu", QUIET)


def embedding(name, text=TEXT):
    teacher = load(name)
    teacher.embed([text])
    return teacher.vectors([text])[0].tolist()


@functools.cache
def with_prefix(prefix):
    """What the encoder gives for TEXT after `prefix`."""
    return embedding(RELEASED / "encoder", prefix + TEXT)


@pytest.fixture
def on_the_hub(monkeypatch):
    """Puts the encoder in the hub client's cache under a name, as a download leaves it."""
    hub = Path("hub").absolute()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub))

    def publish(name):
        repository, commit = hub / f"models--{name.replace('/', '--')}", "a" * 40
        encoder(repository / "snapshots" / commit)
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text(commit)
        return name

    return publish


def test_a_model_loads_by_name_and_finds_its_released_cache(on_the_hub, monkeypatch):
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", "elsewhere")
    shutil.copytree(RELEASED / "embeddings", embeddings_folder())
    found = embedding(on_the_hub("someone/encoder"))
    assert len(list(embeddings_folder().iterdir())) == 2
    assert found == with_prefix("")


@pytest.mark.parametrize(
    ("name", "prefix"), [("intfloat/e5-small-v2", "query: "), ("run-e5-x/minilm", "")]
)
def test_a_published_e5_needs_no_card(on_the_hub, name, prefix):
    assert embedding(on_the_hub(name)) == with_prefix(prefix)


@pytest.mark.parametrize(
    ("name", "card", "prefix"),
    [
        ("models/e5", E5_CARD, "query: "),
        ("tuned", "---\nbase_model: intfloat/multilingual-e5-base\n---", "query: "),
        ("tuned", "---\nbase_model:\n- intfloat/e5-large-v2\n---", "query: "),
        ("tuned", "---\nbase_model: intfloat/multilingual-e5-large-instruct\n---", ""),
        ("run-e5-x/minilm", "It scores above intfloat/e5-small-v2.", ""),
        ("e5-small-v2", "", ""),
    ],
)
def test_the_prefix_comes_from_the_card_and_not_the_folders_name(name, card, prefix):
    (encoder(name) / "README.md").write_text(card)
    assert with_prefix("") != with_prefix("query: ")
    assert embedding(name) == with_prefix(prefix)


def test_a_copy_of_e5_with_no_card_is_known_by_its_weights(monkeypatch):
    expected = with_prefix("query: ")
    digest = hashlib.sha256((encoder() / "model.safetensors").read_bytes()).hexdigest()
    weights = replace(E5_WEIGHTS, sha256=digest)
    monkeypatch.setattr("sentcnn.teaching.transformer.E5_WEIGHTS", weights)
    assert embedding("encoder") == expected


def test_the_prefix_comes_from_the_config():
    update(encoder() / "config.json", _name_or_path="/models/e5-base-v2/")
    assert embedding("encoder") == with_prefix("query: ")


@pytest.mark.parametrize(
    ("prompts", "default", "prefix"),
    [
        ({"query": "query: ", "document": "passage: "}, None, "query: "),
        ({"query": "query: ", "document": "passage: "}, "query", "query: "),
        ({"query": "a story "}, "query", "a story "),
        ({"query": "a story "}, None, ""),  # a prompt for searching
    ],
)
def test_the_prefix_comes_from_the_prompts_and_only_once(prompts, default, prefix):
    folder = sentence_encoder("e5-small", prompts=prompts, default_prompt_name=default)
    if default:
        (folder / "README.md").write_text(E5_CARD)
    assert embedding(folder) == with_prefix(prefix)


def test_vectors_that_were_cached_under_a_wrong_prefix_are_not_used():
    """sentcnn 0.2 gave this folder e5's prefix for its name alone."""
    shutil.copytree(RELEASED / "embeddings", embeddings_folder())
    text = (RELEASED / "taught.tsv").read_text().splitlines()[1].partition("\t")[2]
    found = embedding(encoder("e5-tiny"), text)
    np.testing.assert_allclose(found, embedding(encoder(), text), atol=0.05)


def in_modules(folder):
    modules = json.loads((folder / "modules.json").read_text())
    modules[-1]["type"] = "own.Own"
    (folder / "modules.json").write_text(json.dumps(modules))


def in_config(folder, **changes):
    classes = "AutoConfig", "AutoModel", "AutoModelForSequenceClassification"
    update(folder / "config.json", auto_map=dict.fromkeys(classes, "own.Own"), **changes)


def in_an_own_architecture(folder):
    in_config(folder, model_type="own")


def in_tokenizer(folder):
    classes = {"AutoTokenizer": ["own.Own", "own.Own"], "AutoProcessor": "own.Own"}
    update(folder / "tokenizer_config.json", tokenizer_class="Own", auto_map=classes)


def with_its_own_permission(folder):
    in_an_own_architecture(folder)
    in_tokenizer(folder)
    trusting = {"trust_remote_code": True}
    arguments = dict.fromkeys(("model_args", "config_args", "tokenizer_args"), trusting)
    update(folder / "config.json", model_type="bert")
    update(folder / "sentence_bert_config.json", **arguments)


@pytest.mark.parametrize(
    ("write", "name_code", "loads"),
    [
        (sentence_encoder, in_modules, False),
        (sentence_encoder, in_an_own_architecture, False),
        (write_classifier, in_an_own_architecture, False),
        (sentence_encoder, in_tokenizer, False),
        (sentence_encoder, with_its_own_permission, False),
        # The library has classes of its own for these.
        (sentence_encoder, in_config, True),
        (write_classifier, in_config, True),
        (write_classifier, in_tokenizer, True),
    ],
)
def test_a_folders_own_python_never_runs(write, name_code, loads):
    folder, mark = write(Path("model")), Path("ran").absolute()
    (folder / "own.py").write_text(f"open({str(mark)!r}, 'w').close()\nclass Own: pass\n")
    name_code(folder)
    if loads:
        assert any(embedding(folder))
    else:
        with pytest.raises(SentCNNError, match="no code of its own"):
            load(folder)
    assert not mark.exists()


def keep_weights(folder, rename):
    """`rename` gives each weight's new name, or something false to drop it."""
    weights = load_file(folder / "model.safetensors")
    kept = {rename(name): weight.clone() for name, weight in weights.items() if rename(name)}
    save_file(kept, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("write", [encoder, sentence_encoder, write_classifier])
@pytest.mark.parametrize(
    "rename",
    [lambda name: f"other.{name}", lambda name: "intermediate" not in name and name],
    ids=["other names", "a part left out"],
)
def test_weights_that_do_not_load_are_refused(write, rename):
    keep_weights(write(Path("model")), rename)
    with pytest.raises(SentCNNError, match="cannot load the teacher 'model': it has no weights"):
        load("model")


def test_only_an_encoder_may_lack_its_pooler():
    for folder in (encoder(), write_classifier(Path("classifier"))):
        keep_weights(folder, lambda name: "pooler" not in name and name)
    assert embedding("encoder") == with_prefix("")
    with pytest.raises(SentCNNError, match=r"no weights for bert\.pooler"):
        load("classifier")


ROBERTA = {"hidden_size": SIZE, "intermediate_size": SIZE, "max_position_embeddings": 34}
ROBERTA |= {"num_hidden_layers": 1, "num_attention_heads": 1, "type_vocab_size": 2}
XLNET = {"d_model": SIZE, "d_inner": SIZE, "n_layer": 1, "n_head": 1}


@pytest.mark.parametrize("head", ["Model", "ForSequenceClassification"])
@pytest.mark.parametrize(
    ("kind", "sizes", "limit"), [("Roberta", ROBERTA, 32), ("XLNet", XLNET, 512)]
)
def test_a_long_text_is_cut_to_the_positions_that_the_model_can_use(kind, sizes, limit, head):
    torch.manual_seed(0)
    config = getattr(transformers, f"{kind}Config")(vocab_size=len(PIECES), **sizes)
    getattr(transformers, kind + head)(config).save_pretrained(encoder())
    assert load("encoder").transformer.max_tokens == limit
    assert embedding("encoder", "good " * 600) == embedding("encoder", "good " * 700)


def test_a_multi_label_classifier_is_known_by_its_config():
    folder = write_classifier(Path("model"), labels=("red", "blue"))
    assert not load(folder).transformer.multi_label
    update(folder / "config.json", problem_type="multi_label_classification")
    transformer = load(folder).transformer
    assert (transformer.labels, transformer.multi_label) == (["red", "blue"], True)
