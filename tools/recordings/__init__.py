"""The code that makes the lessons' recordings, for tools/record.py.

A module that is named after a lesson's folder has `RUNS`: each of that lesson's experiments, with the function that
takes its measurements at full size.
"""
