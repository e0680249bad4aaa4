"""The checker itself, on an exercise made up for the purpose."""

import sys
from functools import partial

import numpy as np
import pytest
from numba import njit, prange

from parlab import check, hint, timing
from parlab.teaching.cases import expect, expect_each
from parlab.teaching.checker import Passed, Wrong, exercise


@exercise("add_up", hints=["first", "second"])
def _add_up(answer):
    expect(answer, {"x": np.array([1, 2, 3])}, 6, mistakes={"the last one is left out.": 3})
    return "1 case"


def test_a_stub_is_not_attempted_and_is_never_compiled(capsys):
    @njit
    def add_up(x):
        raise NotImplementedError

    verdict = check(add_up)
    assert (verdict.status, bool(verdict), add_up.signatures) == ("not attempted", False, [])
    assert capsys.readouterr().out == '○ add_up: not attempted yet. `hint("add_up")` gives a nudge.\n'


def test_a_leftover_stub_line_below_a_loop_is_pointed_out():
    def add_up(values):
        for value in values:
            return value
        raise NotImplementedError

    assert "delete the `raise NotImplementedError`" in check(add_up).message


def test_an_answer_on_either_side_of_the_stub_line_is_told_to_delete_it():
    def above(x):
        x[0] = 1
        raise NotImplementedError

    def below(x):
        raise NotImplementedError
        return x.sum()

    for body in above, below:
        body.__name__ = "add_up"
        assert "delete the `raise NotImplementedError`" in check(body).message


def test_an_answer_written_above_the_stub_counts():
    def add_up(x):
        return x.sum()
        raise NotImplementedError

    assert check(add_up).status == "correct"


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        (lambda x: x[:-1].sum(), ["x=[1, 2, 3]", "Expected: 6", "Yours:    3", "the last one is left out"]),
        (lambda x: None, ["Is a `return` missing?"]),
        (lambda x: x, ["its shape is (3,)"]),
        (lambda x: "6", ["Expected: 6"]),
        (lambda x: 1 // 0, ["ZeroDivisionError", "1 // 0", "x=[1, 2, 3]"]),
        (lambda x: x[1 / 2], ["at line", "`//`"]),
        (lambda x: (x / 2) ^ 2, ["`x ** 2`"]),
        (lambda x: 1 if x == 0 else 0, ["`np.where`"]),
        (lambda x: list(x) >= 1.5, ["on a whole list"]),
        (lambda x: sys.exit(), ["SystemExit", "use `return`"]),
        (lambda x: exit(), ["shut down the kernel"]),
        (lambda x: np.cumsum(x, out=x)[-1], ["`x` after the call"]),
    ],
)
def test_a_wrong_answer_gets_the_case_and_the_cause(body, parts):
    body.__name__ = "add_up"
    verdict = check(body)
    assert verdict.status == "wrong"
    assert [part for part in parts if part not in verdict.message] == []


@njit
def far_away(x):
    x[10**9] = 1
    return 6


@pytest.mark.parametrize("wrap", [njit, njit(parallel=True), lambda plain: plain], ids=["njit", "parallel", "plain"])
def test_a_wild_index_in_compiled_code_is_caught(wrap):
    def add_up(x):
        total = 0
        for _ in prange(1):
            total += far_away(x)
        return total

    assert "IndexError" in check(wrap(add_up)).message


@njit
def float_index(x):
    k = 0.0
    return x[k]


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        (lambda x: x.no_such_thing, ["Unknown attribute 'no_such_thing'"]),
        (lambda x: float_index(x), ["`return x[k]`", "is a float"]),
        (lambda x: x[0][1], ["x[0][1]", "one index too many"]),
        (lambda x: len(range(x)), ["needs a count"]),
        (lambda x: through_a_helper(), ["Put `@njit` above"]),
    ],
)
def test_code_that_numba_refuses_gets_its_line_and_a_short_message(body, parts):
    body.__name__ = "add_up"
    message = check(njit(body)).message
    assert [part for part in ["Numba could not compile line", *parts] if part not in message] == []
    assert len(message.splitlines()) == 4 and "\x1b" not in message


def test_a_mistake_is_named_only_if_it_fits_every_case():
    @exercise("halve", hints=[])
    def _halve(answer):
        mistakes = {"subtracting.": lambda x: x - 1, "upside down.": lambda x: 2 / x}
        return expect_each(answer, [{"x": 4}, {"x": 0}], lambda x: x / 2, mistakes, "something else.")

    def message(body):
        body.__name__ = "halve"
        return check(body).message

    assert message(lambda x: x - 1).endswith("Likely cause: subtracting.")
    assert message(lambda x: 3).endswith("Likely cause: something else.")  # as subtracting does, on one case
    assert message(lambda x: 2 / x).endswith("Likely cause: upside down.")
    assert message(lambda x: x * 0.5) == "correct on 2 cases."


def test_hints_come_one_at_a_time(capsys):
    shown = []
    for _ in range(3):
        hint("add_up")
        shown.append(capsys.readouterr().out)
    assert "first" in shown[0] and "second" not in shown[0] and "second" in shown[1] and "no more" in shown[2]


def test_a_mistaken_name_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'topic_weights'"):
        hint("topic_weight")
    with pytest.raises(TypeError, match="the function itself"):
        check("topic_weights")


@exercise("borrow", hints=[], library=["parlab.timing.format_seconds", "parlab.never_loaded.answer", far_away])
def _borrow(answer):
    return "no cases"


def through_a_helper():
    return timing.format_seconds(1)


def by_a_local_import():
    from parlab.timing import format_seconds as mine

    return mine(1)


bound = partial(timing.format_seconds, 1)


@pytest.mark.parametrize(
    ("body", "used"),
    [
        (lambda: timing.format_seconds(1), "format_seconds"),
        (lambda: [through_a_helper() for _ in "a"], "format_seconds"),
        (lambda: by_a_local_import(), "format_seconds"),
        (lambda: bound(), "format_seconds"),
        (lambda f=far_away: f, "far_away"),
        (lambda x: x.far_away + timing.__name__, None),
    ],
)
def test_the_librarys_own_answer_is_not_an_answer(body, used):
    body.__name__ = "borrow"
    verdict = check(body)
    assert f"`{used}`" in verdict.message if used else verdict


def test_a_picture_a_note_and_data_reach_the_verdict(capsys):
    from IPython.display import Pretty

    @exercise("pictured", hints=[])
    def _pictured(answer):
        if not answer():
            raise Wrong("no.", picture="the fault")
        return Passed("1 case", picture=Pretty("a figure"), note="one\ntwo", data=3)

    def pictured():
        return right

    right = False
    assert check(pictured).picture == "the fault"
    right = True
    assert check(pictured).data == 3
    assert "✓ pictured: correct on 1 case.\n  one\n  two\n<IPython" in capsys.readouterr().out
