"""The I3D of the WSDA paper, over face crops."""
