"""Carry a learner's work from one edition of a lesson into the next."""
