"""From face crops and a reference face to the channels that a backbone reads."""
