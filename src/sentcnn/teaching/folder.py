from sentcnn.teaching.transformer import EXAMPLE, Transformer, load_transformer  # MOVED

__all__ = ["EXAMPLE", "find_folder", "fingerprint"]  # MOVED
fingerprint = Transformer.fingerprint  # MOVED: load_transformer(name).fingerprint()


def find_folder(name: str, listener: object) -> Transformer:  # MOVED
    return load_transformer(name)
