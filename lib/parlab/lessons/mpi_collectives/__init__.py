"""What the notebook 10_mpi_collectives needs."""
