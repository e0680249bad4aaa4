"""The kernel of method="warp": a warp, or a group of its lanes, samples each document.

The word counts are packed into 64-bit cells, because reading a word's row is most of the memory traffic.
A cell holds four 16-bit counts. The few words frequent enough to overflow those get rows of twice the
length, with two 32-bit counts to a cell, and these wide rows come first in the array, commonest first.
The very first may be hot: so many atomics would queue at those rows that each block gathers its changes to them.

Topics are dealt to a group's lanes four at a time, so that the group reads adjacent cells.
"""

from functools import cache

from numba import float32, int32, int64, uint16, uint32, uint64

from parlab._types import Kernel
from parlab.gpu import cuda
from parlab.lda.gpu.sampler import ALL_LANES, choose_lane, uniform


@cuda.jit(device=True)
def locate(row, wide, topic):
    """Return the cell that holds a word's count for `topic`, and the count's first bit in it."""
    bit = uint32(topic << 5) if wide else uint32(topic << 4)
    return uint32(row + (bit >> 6)), uint32(bit & 63)


@cuda.jit(device=True)
def read_count(cells, row, wide, topic):
    cell, bit = locate(row, wide, topic)
    bits = uint32(cells[cell] >> bit)
    return int32(bits) if wide else int32(bits & 0xFFFF)


@cuda.jit(device=True)
def add_count(cells, row, wide, topic, change):
    cell, bit = locate(row, wide, topic)
    cuda.atomic.add(cells, cell, uint64(int64(change) << int64(bit)))


@cuda.jit(cache=True)
def pack_counts(token_rows, topics, cells, wide_end):
    i = cuda.grid(1)
    if i < len(topics):
        add_count(cells, token_rows[i], token_rows[i] < wide_end, topics[i], 1)


@cuda.jit(cache=True)
def unpack_counts(word_rows, cells, wide_end, word_topic):
    w = cuda.blockIdx.x
    for k in range(cuda.threadIdx.x, word_topic.shape[1], cuda.blockDim.x):
        word_topic[w, k] = read_count(cells, word_rows[w], word_rows[w] < wide_end, k)


@cuda.jit(device=True)
def topic_of(lane, slot, lanes):
    return int32((slot >> 2) * 4 * lanes + 4 * lane + (slot & 3))


@cuda.jit(device=True)
def place_of(topic, lanes):
    """Return the lane that owns `topic`, and its slot there."""
    return int32((topic >> 2) & (lanes - 1)), int32(uint32(topic) // (4 * lanes) * 4 + (topic & 3))


@cuda.jit(device=True)
def read_row(cells, row, wide, lane, lanes, fours, counts):
    """Fill `counts` with the word's count for each of this lane's topics."""
    if wide:
        for four in range(fours):
            for half in range(2):
                cell = cells[int64(uint32(row + 2 * lane)) + 2 * four * lanes + half]
                counts[4 * four + 2 * half] = float32(int32(cell))
                counts[4 * four + 2 * half + 1] = float32(int32(cell >> uint64(32)))
    else:
        for four in range(fours):
            cell = cells[int64(uint32(row + lane)) + four * lanes]
            for j in range(4):
                counts[4 * four + j] = float32(uint16(cell >> uint64(16 * j)))


@cache
def sweep_kernel(lanes: int, slots: int, threads: int, hot_words: int = 0) -> Kernel:
    """Return the kernel for groups of `lanes` lanes, with `slots` topics to a lane and `threads` to a block.

    All four are compile-time constants, so the loops over slots unroll and their arrays live in registers.
    The kernel closes over numbers only: a device function there would give it a new key in Numba's cache in every run.
    """
    padded, fours = lanes * slots, slots // 4
    hot_end, n_changes = hot_words * padded // 2, (1 + hot_words) * padded

    @cuda.jit(fastmath=True, cache=True)
    def sweep(pieces, token_rows, topics, doc_topic, cells, wide_end, topic_total, alpha, beta, smoothing, key):
        n_topics = int32(len(topic_total))
        thread = int32(cuda.threadIdx.x)
        lane = int32(thread & (lanes - 1))
        first_lane = int32(cuda.laneid - lane)

        # The block samples against the totals as they are now, and adds its changes when it ends.
        totals = cuda.shared.array(padded, float32)
        changes = cuda.shared.array(n_changes, int32)  # to the totals, and then to the hot rows
        for k in range(thread, padded, threads):
            totals[k] = topic_total[k] if k < n_topics else 0
        for k in range(thread, n_changes, threads):
            changes[k] = 0
        cuda.syncthreads()

        # A piece is a document, or part of a long one. They are sorted by length, so a warp's are alike.
        piece = cuda.grid(1) // lanes
        doc, start, length = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
        longest = int32(cuda.shfl_sync(ALL_LANES, length, 0))

        # (n_dk + alpha) / (n_k + V beta) for this lane's topics. Registers can't be indexed by a topic.
        factors = cuda.shared.array((slots, threads), float32)
        for slot in range(slots):
            topic = topic_of(lane, slot, lanes)
            factor = float32(0)
            if topic < n_topics:
                factor = (float32(doc_topic[doc, topic]) + alpha) / (totals[topic] + smoothing)
            factors[slot, thread] = factor

        running = cuda.local.array(slots, float32)
        for batch in range(0, longest, lanes):
            # Each lane fetches one token, and the group then takes them in turn.
            token = uint32(start + batch + lane)
            my_row, my_old = int32(0), int32(-1)
            if batch + lane < length:
                my_row, my_old = token_rows[token], topics[token]
            my_new, my_u = my_old, uniform(key, token)

            for turn in range(int32(min(lanes, longest - batch))):
                row = int32(cuda.shfl_sync(ALL_LANES, my_row, first_lane + turn))
                old = int32(cuda.shfl_sync(ALL_LANES, my_old, first_lane + turn))  # -1 past the piece's end
                u = cuda.shfl_sync(ALL_LANES, my_u, first_lane + turn)
                wide = row < wide_end
                read_row(cells, row, wide, lane, lanes, fours, running)

                # The token stays in the tables. The weight of keeping its topic is worked out on the side.
                old_lane, old_slot = place_of(old, lanes)
                owns_old = old >= 0 and lane == old_lane
                stay, without = float32(0), float32(0)
                if owns_old:
                    others = float32(int32(read_count(cells, row, wide, old) - 1))
                    total = totals[uint32(old)]
                    in_doc = max(factors[old_slot, thread] * (total + smoothing) - float32(1), alpha)
                    stay = in_doc * (others + beta) / (max(total - float32(1), float32(0)) + smoothing)
                    without = in_doc / (total + smoothing)
                    factors[old_slot, thread] = 0

                weight = stay
                for slot in range(slots):
                    weight += factors[slot, thread] * (running[slot] + beta)
                    running[slot] = weight
                winner, rest = choose_lane(weight, u, lanes)
                passed = float32(0)  # counting in floats takes one instruction fewer
                for slot in range(slots):
                    passed += float32(running[slot] <= rest)
                mine = topic_of(lane, int32(passed), lanes)  # type: ignore[call-overload]
                if rest < stay or mine >= n_topics:  # the second happens only by rounding
                    mine = old
                new = int32(cuda.shfl_sync(ALL_LANES, mine, winner))

                if owns_old:
                    factors[old_slot, thread] = without
                new_lane, new_slot = place_of(new, lanes)
                if old >= 0 and lane == new_lane:
                    factors[new_slot, thread] += float32(1) / (totals[uint32(new)] + smoothing)
                if old >= 0 and lane == turn and new != old:
                    my_new = new
                    if hot_words > 0 and row < hot_end:
                        cuda.atomic.add(changes, padded + 2 * row + old, -1)
                        cuda.atomic.add(changes, padded + 2 * row + new, 1)
                    else:
                        add_count(cells, row, wide, old, -1)
                        add_count(cells, row, wide, new, 1)

            if my_new != my_old:
                topics[token] = my_new
                cuda.atomic.add(doc_topic, (doc, my_old), -1)
                cuda.atomic.add(doc_topic, (doc, my_new), 1)
                cuda.atomic.add(changes, my_old, -1)
                cuda.atomic.add(changes, my_new, 1)

        cuda.syncthreads()
        for k in range(thread, n_topics, threads):
            if changes[k] != 0:
                cuda.atomic.add(topic_total, k, changes[k])
        for cell in range(thread, hot_end, threads):
            both = int64(changes[padded + 2 * cell]) + (int64(changes[padded + 2 * cell + 1]) << 32)
            if both != 0:
                cuda.atomic.add(cells, cell, uint64(both))

    return sweep
