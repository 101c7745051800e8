"""Data: from a user's folder to shards, and back. `build.py` is `wince shard`, from the first room to the last."""
