"""A clinic's own table. `reader.py` reads it, and the rest finds what would make its labels wrong."""
