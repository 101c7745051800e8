"""Models take plain arguments; `network.py` alone builds them from a config."""
