"""What the notebook 03_adlda needs."""
