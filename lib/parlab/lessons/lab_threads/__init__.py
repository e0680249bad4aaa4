"""What the notebook 04b_lab_threads needs."""
