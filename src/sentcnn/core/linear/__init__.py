"""The linear term, which is not in the paper: an n-gram model whose logits join the network's."""
