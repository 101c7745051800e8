"""Tables as people and tools save them: sheets of cells, and action units by frame and person."""
