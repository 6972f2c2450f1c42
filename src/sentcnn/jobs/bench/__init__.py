"""Cross-validation, and the paper's table."""
