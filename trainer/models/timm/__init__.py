"""A pretrained image network from timm under a temporal head, alone or beside the I3D."""
