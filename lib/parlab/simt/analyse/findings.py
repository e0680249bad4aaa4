"""What is wrong or wasteful in a trace, worst first."""

from typing import NamedTuple

from ..errors import Place
from .report import Trace

HAZARDS = {
    "race": "a race",
    "out-of-bounds": "an index out of bounds",
    "uninitialized": "a read of unwritten memory",
    "barrier": "a barrier or warp operation that some threads miss",
    "shuffle": "a shuffle from a lane that takes no part",
}
UNCOALESCED = 2  # times the sectors that the same bytes would fill if they lay side by side
DIVERGENT = 0.75  # the share of lanes active


class Finding(NamedTuple):
    kind: str  # a hazard's kind, "bank conflict", "uncoalesced" or "idle lanes"
    place: Place
    factor: float  # how many times the necessary work is done; infinite for a hazard
    text: str


def findings(trace: Trace) -> list[Finding]:
    found = [
        Finding(hazard.kind, hazard.place, float("inf"), f"{HAZARDS[hazard.kind]} at line {hazard.line}")
        for hazard in trace.hazards
    ]
    for place, counts in trace.lines.items():
        if (ways := counts.worst_bank_conflict) > 1:
            article = "an" if ways in (8, 11, 18) else "a"
            text = f"{article} {ways}-way bank conflict at line {place.line}"
            found.append(Finding("bank conflict", place, ways, text))
        sectors = counts.global_load_sectors + counts.global_store_sectors
        if sectors and (factor := sectors / counts.coalesced_sectors) >= UNCOALESCED:
            text = f"line {place.line} moves {factor:.2g} times the sectors that its data would fill"
            found.append(Finding("uncoalesced", place, factor, text))
    if trace.lane_efficiency < DIVERGENT:
        place = max(trace.lines, key=lambda line: 32 * trace.lines[line].issues - trace.lines[line].active_lanes)
        text = f"only {trace.lane_efficiency:.0%} of lanes are active, and line {place.line} idles the most"
        found.append(Finding("idle lanes", place, 1 / trace.lane_efficiency, text))
    return sorted(found, key=lambda finding: -finding.factor)
