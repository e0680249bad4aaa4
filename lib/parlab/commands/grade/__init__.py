"""`parlab grade`: run learners' notebooks, and tabulate each exercise's verdict."""
