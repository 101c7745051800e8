"""What people look at: a run's report, and the tables, page and video that `predict` writes."""
