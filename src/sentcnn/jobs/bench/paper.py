"""What Kim (2014) did and found: Table 2, in percent."""

from sentcnn.settings import VARIANTS

_ACCURACY = {  # rand, static, non-static, multichannel
    "mr": (76.1, 81.0, 81.5, 81.1),
    "sst1": (45.0, 45.5, 48.0, 47.4),
    "sst2": (82.7, 86.8, 87.2, 88.1),
    "subj": (89.6, 93.0, 93.4, 93.2),
    "trec": (91.2, 92.8, 93.6, 92.2),
    "cr": (79.8, 84.7, 84.3, 85.0),
    "mpqa": (83.4, 89.6, 89.5, 89.4),
}
_TOKENIZERS = {"trec": "paper-cased", "sst1": "paper-unsplit", "sst2": "paper-unsplit"}


def published_accuracy(dataset: str, variant: str) -> float:
    return round(_ACCURACY[dataset][VARIANTS.index(variant)] / 100, 3)


def paper_tokenizer(dataset: str) -> str:
    return _TOKENIZERS.get(dataset, "paper")
