"""Frames as a player shows them, at its times, with damage marked. `frames.py` is the way in."""
