"""One run, and what is done with its model. docs/architecture.md gives the order of the rooms."""
