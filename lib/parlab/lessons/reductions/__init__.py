"""What the notebook 07_reductions needs."""
