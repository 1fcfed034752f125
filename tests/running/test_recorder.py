import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxga.running.recorder import MOST_ROWS, Recorder


@given(st.lists(st.integers(0, 5000) | st.integers(0, 2**40), min_size=1, max_size=6, unique=True))
def test_rows_depend_on_the_last_generation_alone(stops):
    recorder = Recorder()
    for stop in sorted(stops):
        due = recorder.due(stop)
        assert len(due) <= MOST_ROWS
        recorder = recorder.extended(due, {"twice": 2 * due[None]})
    last, stride = max(stops), 1
    while last // stride >= 1024:
        stride *= 2
    assert recorder.generations.tolist() == [*range(0, last, stride), last]
    np.testing.assert_array_equal(recorder.columns["twice"][0], 2 * recorder.generations)
