"""What the notebook 04_pcgs needs."""
