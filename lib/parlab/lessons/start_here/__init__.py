"""What the notebook 00_start_here needs."""
