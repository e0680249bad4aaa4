"""A lab's verdict on speed: a correct answer gets a time and a tier, and a chart keeps every attempt."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from parlab._types import Answer
from parlab.teaching import checker
from parlab.teaching.checker import Passed, Verdict
from parlab.teaching.style import BLUE, GREEN, GREY, INK, ORANGE, Look, Picture, new_figure
from parlab.timing import format_seconds

_LOOKS = {"works": (ORANGE, "o"), "good": (BLUE, "s"), "excellent": (GREEN, "D")}
_LABEL: Look = {"color": INK, "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 1}}


@dataclass(frozen=True)
class Tiers:
    """The most that a good and an excellent answer may cost. A cost is modelled, so it is the same on any machine."""

    good: float
    excellent: float
    quantity: str  # what the cost is, such as "time on an H100 (modelled)"
    format: Callable[[float], str] = format_seconds

    def tier(self, cost: float) -> str:
        return "excellent" if cost <= self.excellent else "good" if cost <= self.good else "works"

    def passed(self, summary: str, cost: float, limit: str, *, measured: str = "", picture: object = None) -> Passed:
        """Return a check's result for a correct answer.

        `limit` is a sentence on what holds the answer back, and `measured` is one on its time on this machine.
        """
        tier = self.tier(cost)
        lines = [f"Tier: {tier}.", f"Your {self.quantity}: {self.format(cost)}.", f"What limits it: {limit}"]
        if tier != "excellent":
            name, bound = ("good", self.good) if tier == "works" else ("excellent", self.excellent)
            lines.append(f"The next tier, {name}, needs {self.format(bound)} or less.")
        note = "\n".join(filter(None, [*lines, measured]))
        return Passed(summary, picture=picture, note=note, data={"tier": tier, "cost": cost})

    def attempts(self, exercise: str) -> Picture:
        """Chart the cost of each correct attempt at an exercise since the notebook's kernel started."""
        costs = _attempts[exercise]
        if not costs:
            title = claim = "Your attempts will appear here, once one of them is correct"
        else:
            best, first = self.format(min(costs)), self.format(costs[0])
            title = f"The best attempt's tier is {self.tier(min(costs))}: {best}, where the first took {first}"
            claim = "Each correct attempt against the tiers"  # a model may start from times that are taken here
        figure, axes = new_figure(title, claim=claim)
        numbers = range(1, len(costs) + 1)
        axes.plot(numbers, costs, color=GREY)
        for number, cost in zip(numbers, costs):
            colour, marker = _LOOKS[self.tier(cost)]
            axes.plot(number, cost, color=colour, marker=marker, markersize=8)
            axes.annotate(self.format(cost), (number, cost), (6, 6), textcoords="offset points", **_LABEL)
        for tier, bound in ("good", self.good), ("excellent", self.excellent):
            axes.axhline(bound, color=_LOOKS[tier][0], linestyle="--")
            axes.text(1.01, bound, f"{tier}\n{self.format(bound)}", transform=axes.get_yaxis_transform(), va="center")
        low, high = min([self.excellent, *costs]) / 1.6, max([2 * self.good, *costs]) * 1.6
        axes.set(yscale="log", ylim=(low, high), xlim=(0.5, max(len(costs), 4) + 0.7), xticks=numbers)
        axes.set(xlabel="correct attempt", ylabel=f"{self.quantity}\n(log scale; lower is better)")
        axes.yaxis.set_major_formatter(lambda cost, _: self.format(cost))
        axes.yaxis.set_minor_formatter("")
        return figure


_attempts: defaultdict[str, list[float]] = defaultdict(list)


def _note_attempt(_answer: Answer, verdict: Verdict) -> None:
    if verdict and isinstance(verdict.data, dict) and "tier" in verdict.data:
        _attempts[verdict.name].append(verdict.data["cost"])


checker.listeners.append(_note_attempt)
