"""What the notebook 06_divergence_and_banks needs."""
