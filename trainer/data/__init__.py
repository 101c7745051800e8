"""From shards to batches: who may be seen, their labels on a timeline, and the spans that each step draws."""
