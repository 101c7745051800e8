"""The one loop, its losses, optimiser and engine, and a run from start to finish."""
