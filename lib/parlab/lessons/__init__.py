"""A folder for each notebook, named like it. Lessons never import each other."""
