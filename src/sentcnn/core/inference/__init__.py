"""From a model and texts to logits, labels and explanations, and how good those are."""
