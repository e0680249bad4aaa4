"""The observer behind `trace`, which counts what a launch costs and finds its races."""
