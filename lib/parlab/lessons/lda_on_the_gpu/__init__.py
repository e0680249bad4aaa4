"""What the notebook 09_lda_on_the_gpu needs."""
