"""What the notebook 14_data_echoing needs."""
