"""What the lessons share: the checker, the look of figures, widgets, experiments and pictures of kernels."""
