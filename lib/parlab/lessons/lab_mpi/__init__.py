"""What the notebook 13a_lab_mpi needs."""
