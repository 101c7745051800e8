"""The shard format: writing crops and rows into it, reading and decoding them, and checking what it holds."""
