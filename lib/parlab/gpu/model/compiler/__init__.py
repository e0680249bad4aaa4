"""What Numba's compiler would make of a kernel: enough to count its instructions, with no CUDA toolkit."""
