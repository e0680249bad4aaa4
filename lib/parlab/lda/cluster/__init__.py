"""Training on MPI ranks and on Spark."""
