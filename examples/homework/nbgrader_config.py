"""nbgrader's settings for the example assignment. docs/homework.md describes it."""

c = get_config()  # noqa: F821

c.CourseDirectory.course_id = "parallel"
c.ClearSolutions.code_stub = {"python": "raise NotImplementedError  # replace with your code"}
c.Execute.timeout = 120  # seconds for each cell; nbgrader's 30 is little for a first compilation on a busy machine
