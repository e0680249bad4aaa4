"""Carrying a learner's work into a new edition, on small lessons in which a cell that starts with "md " is Markdown."""

import json

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from parlab.commands.editions.cells import read_notebook
from parlab.commands.editions.imports import Renewer
from parlab.commands.editions.merging import carry_forward
from parlab.commands.editions.stamps import describe, edition_of

TO_DO = "raise NotImplementedError"
DOUBLE, TRIPLE = (f"def {name}(x):\n    {TO_DO}\n\n\ncheck({name})" for name in ("double", "triple"))
NEW_DOUBLE = f"LIMIT = 9\n\n\ndef double(x):\n    {TO_DO}\n\n\nif check(double):\n    print(double(LIMIT))"
ON_DOUBLE, ON_TRIPLE = "md Doubling a number adds it to itself.", "md Three copies make a triple, as you wil see."
DEMO = "sizes = [1, 2, 3]\nprint(sum(sizes), max(sizes))"
OLD = ["md # A lesson", "import math", ON_DOUBLE, DOUBLE, DEMO, ON_TRIPLE, TRIPLE]
NEW = ["md # A lesson", "md A new opening.", ON_TRIPLE.replace("wil", "will"), TRIPLE, ON_DOUBLE, NEW_DOUBLE, DEMO]
LABEL = "md *Your version of the cell above, from an earlier edition:*"
NEEDED = "# Your code below uses these lines of an earlier edition.\n"


def notebook(sources):
    cells = [new_markdown_cell(text[3:]) if text.startswith("md ") else new_code_cell(text) for text in sources]
    return read_notebook(nbformat.writes(new_notebook(cells=cells)).encode())


def merged(mine, old=OLD, new=NEW):
    result = carry_forward(notebook(mine), describe("a", notebook(old)), notebook(new), describe("a", notebook(new)))
    nbformat.validate(json.loads(json.dumps(result)))
    assert edition_of(result, [describe("a", notebook(old))]) == describe("a", notebook(new))
    return [f"md {cell['source']}" if cell["cell_type"] == "markdown" else cell["source"] for cell in result["cells"]]


def replaced(cells, old, *new):
    place = cells.index(old)
    return [*cells[:place], *new, *cells[place + 1 :]]


def answered(cell, answer="return 2 * x"):
    return cell.replace(TO_DO, answer)


def test_an_answer_goes_into_the_new_exercises_cell_wherever_that_now_is():
    assert merged(replaced(OLD, DOUBLE, answered(DOUBLE))) == replaced(NEW, NEW_DOUBLE, answered(NEW_DOUBLE))


@pytest.mark.parametrize(
    "answer",
    [
        "return (2 *",
        'return 2 * len("""\ncheck(double)\n""")',
        "y = x\n# a comment at the margin\n    return x + y\n    # and one at the end",
        "return (x * 1002\n    % 1000)",
        "%time y = x\n    return 2 * y",
    ],
)
def test_an_answer_is_kept_to_the_letter_even_if_it_is_half_written(answer):
    (cell,) = [cell for cell in merged(replaced(OLD, DOUBLE, answered(DOUBLE, answer))) if "def double" in cell]
    assert cell == answered(NEW_DOUBLE, answer)


def test_helpers_stay_with_the_answer_and_tests_follow_the_new_check():
    opening, answer = "%%time\nimport os", "@cache\ndef double(x):\n    return add(x)\n\ndef add(x): return x + x"
    mine = f"{opening}\n\n{answer}\ncheck(double)\nprint(7)"
    assert merged(replaced(OLD, DOUBLE, mine)) == replaced(
        NEW,
        NEW_DOUBLE,
        f"{opening}\n\n\nLIMIT = 9\n\n\n{answer}\n\n\nif check(double):\n    print(double(LIMIT))",
        "print(7)",
    )


def test_an_untouched_stub_is_the_new_editions():
    assert merged(replaced(OLD, DOUBLE, DOUBLE + "\nhint('double')")) == replaced(
        NEW, NEW_DOUBLE, NEW_DOUBLE, "hint('double')"
    )


def test_added_cells_follow_what_they_followed_even_if_that_was_reworded_or_moved():
    mine = replaced(replaced(OLD, ON_TRIPLE, ON_TRIPLE, "md My guess: 9.", "9 / 3"), DEMO, DEMO, DEMO)
    assert merged(mine) == replaced(replaced(NEW, NEW[2], NEW[2], "md My guess: 9.", "9 / 3"), DEMO, DEMO, DEMO)


def test_a_changed_cell_follows_the_courses_version_under_a_label():
    changed = DEMO.replace("3]", "3, 400]")
    assert merged(replaced(OLD, DEMO, changed)) == replaced(NEW, DEMO, DEMO, LABEL, changed)


def test_a_changed_cell_does_not_undo_a_definition_that_the_course_has_changed_too():
    old, new = "def train(comm, topics, sweeps):\n    return sampler(topics).run(sweeps)", "def train(comm):\n    pass"
    *_, label, mine, courses = merged([*OLD, f"{old}  # mine"], old=[*OLD, old], new=[*NEW, new])
    assert (mine, courses) == (f"{old}  # mine", new) and "Your version of the next cell" in label


def test_a_cell_above_the_title_stays_there():
    assert merged(["md Name: Jo", *OLD]) == ["md Name: Jo", *NEW]


def test_a_changed_check_is_labelled_and_a_helper_below_it_is_not_repeated():
    rest = "# mine\ncheck(double)\ndef add(x): return x + x"
    mine = answered(DOUBLE, "return add(x)").replace("check(double)", rest)
    expected = replaced(NEW, NEW_DOUBLE, answered(NEW_DOUBLE, "return add(x)"), LABEL, rest)
    assert merged(replaced(OLD, DOUBLE, mine)) == expected


def test_a_draft_above_an_answer_that_has_lost_its_check_stays_a_draft():
    draft, answer = "def double(number):\n    return 2", "def double(x):\n    return 2 * x"
    assert merged(replaced(OLD, DOUBLE, draft, answer)) == replaced(NEW, NEW_DOUBLE, draft, answered(NEW_DOUBLE))


def test_the_last_attempt_is_still_the_last():
    first, last = "def double(x):\n    return x", "def double(x):\n    return x + x"
    mine = [OLD[0], DEMO, first, answered(DOUBLE), ON_TRIPLE, last, TRIPLE]
    attempts = [cell for cell in merged(mine) if "def double" in cell]
    assert attempts == [first, answered(NEW_DOUBLE), last]


def test_two_exercises_that_were_joined_in_one_cell_each_find_their_place():
    joined = answered(DOUBLE) + "\n" + answered(TRIPLE, "return 3 * x")
    expected = replaced(replaced(NEW, NEW_DOUBLE, answered(NEW_DOUBLE)), TRIPLE, answered(TRIPLE, "return 3 * x"))
    assert merged(replaced(OLD[:-1], DOUBLE, joined)) == expected


def test_an_answer_gets_the_definitions_that_no_longer_come_before_it():
    helper = "def three():\n    return math.isqrt(9)"
    mine = replaced(replaced(OLD, DEMO, DEMO, helper), TRIPLE, answered(TRIPLE, "return three() * x"))
    expected = replaced(NEW, TRIPLE, f"{NEEDED}import math\n{helper}", answered(TRIPLE, "return three() * x"))
    assert merged(mine) == [*expected, helper]


def test_an_answer_whose_exercise_has_gone_is_kept_at_the_end_without_its_check():
    new = [cell for cell in NEW if cell != NEW_DOUBLE]
    *cells, heading, answer = merged(replaced(OLD, DOUBLE, answered(DOUBLE)), new=new)
    assert (cells, answer) == (new, "def double(x):\n    return 2 * x") and heading.startswith("md ## ")


def test_outputs_attachments_and_metadata_of_the_learners_cells_are_kept():
    mine = notebook([*OLD, "md ![](attachment:a.png)", "print(1)"])
    mine["cells"][-2]["attachments"] = {"a.png": {"image/png": "AAAA"}}
    mine["cells"][-1] |= {"outputs": [{"output_type": "stream", "name": "stdout", "text": "1"}], "metadata": {"a": 1}}
    result = carry_forward(mine, describe("a", notebook(OLD)), notebook(NEW), describe("a", notebook(NEW)))
    carried = [cell | {"id": ""} for cell in result["cells"]]
    assert all(cell | {"id": ""} in carried for cell in mine["cells"][-2:])


EDITS = st.lists(st.tuples(st.integers(0, 99), st.sampled_from(["add", "note", "extend", "answer", "delete", "move"])))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(EDITS)
def test_nothing_that_a_learner_typed_is_lost_over_two_editions(edits):
    mine = list(OLD)
    for number, (place, edit) in enumerate(edits):
        place, typed = place % len(mine), f"typed_{number}_ = 1"
        if edit in ("add", "note"):
            mine.insert(place, f"md {typed}" if edit == "note" else typed)
        elif edit == "extend":
            mine[place] += f"\n{typed}"
        elif edit == "answer":
            mine = [answered(cell, typed) if at == place else cell for at, cell in enumerate(mine)]
        elif edit == "move":
            mine.append(mine.pop(place))
        elif len(mine) > 1:
            del mine[place]
    once = merged(mine)
    for result, edition in (once, NEW), (merged(once, old=NEW, new=OLD), OLD):
        assert all(word in "\n".join(result) for word in " ".join(mine).split() if word.startswith("typed_"))
        assert all(cell in result for cell in edition if TO_DO not in cell)


@pytest.mark.parametrize(
    ("earlier", "renewed"),
    [
        (
            "from parlab.views import lesson07 as views  # ours",
            "from parlab.lessons.reductions import figures as views  # ours",
        ),
        (
            "from parlab import check, doctor",
            "from parlab import check\n# The course no longer has this: from parlab import doctor",
        ),
        (
            "def f():\n    from parlab.gone import a",
            "def f():\n    pass  # The course no longer has this: from parlab.gone import a",
        ),
        ("from parlab.timing import (\n    measure,\n)\nfrom os import gone",) * 2,
        (
            "from parlab.mpi.replay import replay\nreplay(x).replay(y)",
            "from parlab.mpi import replay\nreplay.replay(x).replay(y)",
        ),
    ],
)
def test_imports_are_pointed_at_where_the_names_now_are(earlier, renewed):
    current = ["from parlab.lessons.reductions import figures as views", "from parlab.mpi import replay"]
    assert Renewer([earlier], current)(earlier) == renewed
