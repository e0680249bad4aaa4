"""What the notebook 12_lda_on_a_cluster needs."""
