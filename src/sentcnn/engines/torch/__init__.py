"""The network on torch operations, tuned for packed sentences."""
