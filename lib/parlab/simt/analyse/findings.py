"""What is wrong or wasteful in a trace, worst first."""

import math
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
DIVERGENT_LAUNCH, DIVERGENT_LINE = 0.75, 0.25  # shares of lanes active
BUSY_LINE = 0.1  # its share of all issues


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
    place, counts = max(trace.lines.items(), key=lambda line: 32 * line[1].issues - line[1].active_lanes)
    # A line that runs once in a block, like the store under `if t == 0`, is no sign of divergence.
    busy = counts.issues > max(BUSY_LINE * trace.issues, math.prod(trace.grid))
    if trace.lane_efficiency < DIVERGENT_LAUNCH:
        text = f"only {trace.lane_efficiency:.0%} of lanes are active, and line {place.line} idles the most"
        found.append(Finding("idle lanes", place, 1 / trace.lane_efficiency, text))
    elif busy and counts.lane_efficiency < DIVERGENT_LINE:
        text = f"only {counts.lane_efficiency:.0%} of lanes are active at line {place.line}"
        found.append(Finding("idle lanes", place, 1 / trace.lane_efficiency, text))
    return sorted(found, key=lambda finding: -finding.factor)
