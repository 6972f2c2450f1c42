"""Two ways to run and train the same network: `native` for the CPU, and `torch` for any device."""
