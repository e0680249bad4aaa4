"""What the notebook 09a_lab_gpu needs."""
