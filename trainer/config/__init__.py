"""What is fixed before a run: its settings, presets and scenarios, its file names, and the privacy switches."""
