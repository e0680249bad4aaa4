"""What the notebook 05_first_kernels needs."""
