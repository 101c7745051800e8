"""The shallowest CNN (Pandit, Schmitt, Cummins and Schuller, 2020) and its deeper kin, over action units."""
