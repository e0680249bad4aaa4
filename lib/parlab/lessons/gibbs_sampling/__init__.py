"""What the notebook 01_gibbs_sampling needs."""
