"""What the notebook 11_ring_allreduce needs."""
