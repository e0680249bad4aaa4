"""The running state of a launch: its threads, its memory, and the events that an observer receives."""
