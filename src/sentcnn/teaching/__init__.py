"""Learning from a transformer: it labels texts once, and the CNN trains on its answers."""
