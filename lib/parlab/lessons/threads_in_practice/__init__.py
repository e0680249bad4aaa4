"""What the notebook 04a_threads_in_practice needs."""
