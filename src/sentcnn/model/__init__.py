"""What a trained model is: its weights, two ways to run them, and its file."""
