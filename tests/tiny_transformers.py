"""Tiny transformer folders that know the cue words of `support.reviews`, made without training."""

import torch
from support import CUES, FILLER, UNSEEN_CUES
from transformers import BertConfig, BertForSequenceClassification, BertModel, BertTokenizerFast

SIZE, MAX_TOKENS = 16, 32
TAGS = ["red", "green", "blue", "grey"]
KNOWN = {label: [*cues, UNSEEN_CUES[label]] for label, cues in CUES.items()}
PIECES = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    *FILLER,
    *KNOWN["pos"],
    *KNOWN["neg"],
    *TAGS,
]
SIGNAL = torch.tensor([1.0, -1.0] + [0.0] * (SIZE - 2))  # the direction of "pos"


def write_encoder(folder, knows_cues=True):
    """Without `knows_cues` every word looks the same to it."""
    network = BertModel(_config())
    _set_weights(network, knows_cues)
    return _save(folder, network)


def write_classifier(folder, labels=("neg", "pos")):
    config = _config(id2label=dict(enumerate(labels)))
    network = BertForSequenceClassification(config)
    _set_weights(network.bert, knows_cues=True)
    with torch.no_grad():
        network.bert.pooler.dense.weight.copy_(torch.eye(SIZE))
        network.classifier.weight.copy_(3 * torch.stack([-SIGNAL, SIGNAL]))
    return _save(folder, network)


def write_scorer(folder):
    """One output, which is near 17 for a good review and near 23 for a bad one."""
    network = BertForSequenceClassification(_config(num_labels=1))
    _set_weights(network.bert, knows_cues=True)
    with torch.no_grad():
        network.bert.pooler.dense.weight.copy_(torch.eye(SIZE) / 4)
        network.classifier.weight.copy_(-2.5 * SIGNAL)
        network.classifier.bias.fill_(20)
    return _save(folder, network)


def _config(**more):
    torch.manual_seed(0)
    sizes = {"hidden_size": SIZE, "intermediate_size": SIZE, "vocab_size": len(PIECES)}
    layers = {"num_hidden_layers": 1, "num_attention_heads": 1}
    return BertConfig(max_position_embeddings=MAX_TOKENS, **sizes, **layers, **more)


@torch.no_grad()
def _set_weights(bert, knows_cues):
    """Cues lie along SIGNAL, and the one layer adds the mean of a text's words to each of them."""
    words = bert.embeddings.word_embeddings.weight
    words.normal_()
    words[:, :2] = 0
    for label, sign in (("pos", 1), ("neg", -1)):
        words[[PIECES.index(cue) for cue in KNOWN[label]]] += 6 * sign * SIGNAL
    if not knows_cues:
        words[:] = words[0].clone()
    bert.embeddings.position_embeddings.weight.zero_()
    bert.embeddings.token_type_embeddings.weight.zero_()
    (layer,) = bert.encoder.layer
    layer.attention.self.query.weight.zero_()
    layer.attention.self.value.weight.copy_(4 * torch.eye(SIZE))
    layer.attention.output.dense.weight.copy_(torch.eye(SIZE))
    layer.output.dense.weight.zero_()


def _save(folder, network):
    network.save_pretrained(folder)
    (folder / "vocab.txt").write_text("".join(f"{piece}\n" for piece in PIECES))
    BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    return folder
