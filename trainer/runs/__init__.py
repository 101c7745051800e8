"""What a run leaves behind: its folder and journal, its checkpoints, the model file, and the copy in MLflow."""
