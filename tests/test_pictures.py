"""The pictures of a trace say what the trace says."""

import numpy as np
import pytest

from parlab.simt import cuda, trace
from parlab.teaching import pictures as views
from parlab.teaching.style import png


@cuda.jit
def strided(x, out, stride):
    s = cuda.shared.array(2048, x.dtype)
    t = cuda.threadIdx.x
    s[stride * t] = x[stride * t]  # costs $1 or $\unknown
    if t < 8:
        out[0] = t


def traced(stride, dtype=np.float32):
    return trace(strided, 1, 32, np.ones(2048, dtype), np.zeros(1), stride)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("stride", [0, 1, 2, 32, 33])
def test_banks_and_sectors_agree_with_the_totals(stride, dtype):
    result = traced(stride, dtype)
    assert f": {result.shared_store_wavefronts} wavefront" in views.banks(result).get_suptitle()
    assert f" in {result.global_load_sectors} sector" in views.sectors(result, kind="load").get_suptitle()


def test_source_shows_costs_and_hazards_and_keeps_text_as_text():
    figure = views.source(traced(4))
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert {"4-way", "25%", "race"} <= set(texts) and any(r"$1 or $\unknown" in text for text in texts)
    assert png(figure) and png(views.banks(traced(4))) and png(views.sectors(traced(4)))


def test_lanes_show_the_masks():
    figure = views.lanes(traced(1))
    assert figure.axes[0].collections[0].get_array().sum(axis=0).tolist() == [32, 32, 32, 32, 8]
    assert "first 2 statements" in views.lanes(traced(1), limit=2).get_suptitle()


def test_asking_for_what_is_not_there():
    with pytest.raises(ValueError, match="no shared-memory load"):
        views.banks(traced(1), kind="load")
    with pytest.raises(ValueError, match="warps 0 to 0"):
        views.lanes(traced(1), warp=1)
