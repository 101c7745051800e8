"""Agreement between predictions and labels, as numbers, files and sentences. Nothing here imports torch."""
