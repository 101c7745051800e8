"""One run: its config, data, model, loop and results."""

import os

# MLflow and Ray read these when imported, and every module that imports them lies in or above this package.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    DO_NOT_TRACK="1",
    MLFLOW_MODEL_CATALOG_URI="",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
)
