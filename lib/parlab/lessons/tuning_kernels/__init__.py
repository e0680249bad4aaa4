"""What the notebook 07a_tuning_kernels needs."""
