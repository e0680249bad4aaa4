"""nbgrader's settings for the example assignment. docs/homework.md describes it."""

from nbconvert.preprocessors import CSSHTMLHeaderPreprocessor
from nbformat.v4 import new_output
from nbgrader.preprocessors import ClearHiddenTests, GetGrades, NbGraderPreprocessor


class ClearHiddenOutputs(NbGraderPreprocessor):
    """A hidden case's traceback and verdict both quote the case, so say only that one failed."""

    def preprocess_cell(self, cell, resources, index):
        if "### BEGIN HIDDEN TESTS" in cell.source:
            failed = any(output.output_type == "error" for output in cell.outputs)
            cell.outputs = [new_output("stream", text="A hidden case failed.")] if failed else []
        return cell, resources


c = get_config()  # noqa: F821

c.CourseDirectory.course_id = "parallel"
c.ClearSolutions.code_stub = {"python": "raise NotImplementedError  # replace with your code"}
c.Execute.timeout = 120  # seconds for each cell; nbgrader's 30 is little for a first compilation on a busy machine
c.GenerateFeedback.preprocessors = [GetGrades, ClearHiddenOutputs, ClearHiddenTests, CSSHTMLHeaderPreprocessor]
