"""The samplers that run on one core or on threads."""
