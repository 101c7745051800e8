"""Entry points only: parse, call one function, print."""
