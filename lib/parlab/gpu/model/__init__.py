"""The time model: how long a launch would take on an H100, from a sample of its blocks. See docs/time-model.md."""
