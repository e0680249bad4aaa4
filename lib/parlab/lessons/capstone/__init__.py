"""What the notebook 15_capstone needs."""
