"""What the notebook 13_map_reduce needs."""
