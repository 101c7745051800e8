"""What is fixed before a run: its settings and presets and, here, its file names and the privacy switches."""

import os

CONFIG, RECORD, JOURNAL = "config.yaml", "run.json", "journal.jsonl"
MODEL, PREDICTIONS, BAGS = "model.safetensors", "predictions.csv", "bags.csv"
REPORT, METRICS_FILE, PEOPLE = "report.html", "metrics.json", "people.json"


def turn_off_telemetry() -> None:
    """Call it before importing MLflow, Ray, or DeepSpeed, which imports MLflow. They read these only then."""
    os.environ.update(
        MLFLOW_DISABLE_TELEMETRY="true",
        DO_NOT_TRACK="1",
        MLFLOW_MODEL_CATALOG_URI="",
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    )
