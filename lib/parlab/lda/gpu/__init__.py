"""The samplers that run on a GPU."""
