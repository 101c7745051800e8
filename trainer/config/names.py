"""The files of a run folder."""

CONFIG, RECORD, JOURNAL = "config.yaml", "run.json", "journal.jsonl"
MODEL, PREDICTIONS, BAGS = "model.safetensors", "predictions.csv", "bags.csv"
REPORT, METRICS_FILE = "report.html", "metrics.json"
