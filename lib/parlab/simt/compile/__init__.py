"""From a kernel's source to closures that run many threads at once, typed as Numba types them."""
