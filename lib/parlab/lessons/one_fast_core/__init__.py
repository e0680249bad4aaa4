"""What the notebook 02_one_fast_core needs."""
