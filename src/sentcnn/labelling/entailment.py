"""A zero-shot labeller on this machine: an NLI model judges whether a text entails each class."""

from collections.abc import Sequence

import numpy as np

from sentcnn.core.model.task import CATCH_ALLS, in_words
from sentcnn.errors import SentCNNError, import_extra
from sentcnn.labelling.policy import Answer, Policy
from sentcnn.system.listener import Listener
from sentcnn.teaching.transformer import MAX_CHARACTERS, load_transformer

PAIRS_IN_A_BATCH = 16


class EntailmentLabeller:
    def __init__(self, policy: Policy, model: str, listener: Listener) -> None:
        if policy.instructions or (policy.is_rubric and len(policy.names) > 2):
            raise SentCNNError(
                "an NLI model follows neither instructions nor a rubric of scores. "
                "Give a chat model, with --url and --model."
            )
        import_extra("sentence_transformers", "teacher")
        listener.notice(f"Loading {model}")
        remedy = "Give an NLI model's name or folder, or for a chat model add --url."
        try:
            self._transformer = load_transformer(model)
        except SentCNNError as error:
            cause = str(error).partition(". ")[0].replace("the teacher ", "the model ")
            raise SentCNNError(f"{cause}. {remedy}") from error
        outputs = [label.lower() for label in self._transformer.labels or ()]
        self._entails = np.array([label.startswith("entail") for label in outputs])
        if self._entails.sum() != 1:
            raise SentCNNError(f"{model} is no NLI model: it has no output `entailment`. {remedy}")
        self._policy = policy
        # Nothing entails "other", so such a class takes the texts that entail no class.
        catch_alls = [name for name in policy.names if in_words(name) in CATCH_ALLS]
        self._catch_all = catch_alls[:1] if len(catch_alls) < len(policy.names) else []
        self._names = [name for name in policy.names if name not in self._catch_all]
        self._hypotheses = [_hypothesis(name, policy.names[name]) for name in self._names]

    def describe(self, texts: Sequence[str]) -> str:
        limit = self._transformer.max_tokens
        cut = sum(self._transformer.token_counts([text])[0] > limit for text in texts)
        return f"{len(texts) * len(self._names):,} passes, on this machine" + (
            f". Texts that are cut to {limit} tokens: {cut:,}" if cut else ""
        )

    def __call__(self, text: str) -> Answer:
        starts = range(0, len(self._names), PAIRS_IN_A_BATCH)
        logits = np.concatenate(
            [self._logits(text, self._hypotheses[at : at + PAIRS_IN_A_BATCH]) for at in starts]
        )
        others = np.logaddexp.reduce(logits[:, ~self._entails], axis=1)
        odds = logits[:, self._entails][:, 0] - others  # [classes]: the log odds of entailment
        entailed = [name for name, each in zip(self._names, odds, strict=True) if each > 0]
        if self._policy.multi_label:
            return Answer(entailed or self._catch_all)
        if self._catch_all and not entailed:
            return Answer(self._catch_all[0])
        return Answer(self._names[odds.argmax()])

    def _logits(self, text: str, hypotheses: list[str]) -> np.ndarray:
        """float32 [hypotheses, outputs]. A batch holds one text, so no other can sway it."""
        import torch

        batch = self._transformer.tokenizer(
            [text[:MAX_CHARACTERS].encode(errors="replace").decode()] * len(hypotheses),
            hypotheses,
            padding=True,
            truncation=True,
            max_length=self._transformer.max_tokens,
            split_special_tokens=True,  # a `</s>` in a text is only text
            return_tensors="pt",
        )
        with torch.inference_mode():
            return self._transformer.network(**batch).logits.float().numpy()


def _hypothesis(name: str, description: str) -> str:
    """A description that is a whole sentence stands alone."""
    if description.endswith((".", "。")):
        return description
    meaning = ": ".join(filter(None, (in_words(name), description)))
    return f"This example is {meaning}."
