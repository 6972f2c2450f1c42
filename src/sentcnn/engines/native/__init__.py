"""The network on NumPy and the C kernels."""
