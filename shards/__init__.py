"""Data: from a user's folder to shards, and back to tensors."""
