"""What the commands do with the core."""
