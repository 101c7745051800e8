"""One run: its config, data, model, loop and results."""
