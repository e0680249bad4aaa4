"""The parts of the pictures that have no public name."""
