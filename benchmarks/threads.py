"""The CPU methods beside tomotopy on `sotu`: 200 sweeps at 32 and 128 topics, from one worker to every core."""

import common
from parlab import lda, machine
from parlab.corpus import load
from parlab.progress import progress_bar
from parlab.teaching.peer import SCHEMES, run_tomotopy

SWEEPS = 200


def main() -> None:
    common.parser(__doc__).parse_args()
    corpus, cores = load("sotu"), machine.cores()
    counts = sorted({2**i for i in range(1, cores.bit_length())} | {cores})
    rows: list[common.Row] = []
    for n_topics in 32, 128:
        results: dict[tuple[str, int], tuple[float, float]] = {}
        # tomotopy's best is not always on the most workers, nor with its default scheme.
        peers = [(1, "partition"), (max(1, cores // 2), "partition"), *((cores, scheme) for scheme in SCHEMES)]
        for workers, scheme in progress_bar(list(dict.fromkeys(peers)), "tomotopy"):
            result = run_tomotopy(corpus, n_topics, workers, scheme, SWEEPS)
            results["tomotopy", workers] = min(result, results.get(("tomotopy", workers), result))
        ours = [("serial", 1)] + [(method, p) for method in ("adlda", "pcgs") for p in counts]
        for method, workers in progress_bar(ours, "parlab"):
            model = lda.fit(corpus, n_topics, method, "cpu", workers, sweeps=SWEEPS, progress=False)
            results[method, workers] = model.seconds, model.log_likelihood()
        best_peer = min(seconds for (method, _), (seconds, _) in results.items() if method == "tomotopy")
        peer_seconds, peer_quality = results["tomotopy", 1]
        rows += [
            {
                "n_topics": n_topics,
                "method": method,
                "workers": workers,
                "tokens_per_second": SWEEPS * corpus.n_tokens / seconds,
                "log_likelihood": quality,
                "times_tomotopy": (peer_seconds if workers == 1 else best_peer) / seconds,
                "log_likelihood_gap_percent": 100 * (quality - peer_quality) / abs(peer_quality),
            }
            for (method, workers), (seconds, quality) in results.items()
        ]
    common.report(rows)


if __name__ == "__main__":
    main()
