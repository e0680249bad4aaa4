"""One folder for each notebook: its checks, figures, experiments and recordings. All of it is private."""
