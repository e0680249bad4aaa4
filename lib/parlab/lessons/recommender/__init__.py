"""What the notebook 08_recommender needs."""
