"""Settings of the whole process, which runs on several threads share."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor


def test_runs_that_overlap_leave_the_warning_filters_as_they_were(explain, numeric):
    """The first run to start ends first, so neither may simply put back what it found."""
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def run(arrived, awaited):
        def careless(X):
            warnings.resetwarnings()
            arrived.set()
            assert awaited.wait(60)
            return X[:, 0]

        return explain(careless, numeric[0], numeric[1]["number"], repeats=1, n_jobs=1)

    run(first_in, first_in)  # libraries add filters as they are imported
    first_in.clear()
    before = list(warnings.filters), warnings.showwarning
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(run, first_in, second_in)
        assert first_in.wait(60)
        second = pool.submit(run, second_in, first_out)
        first.result()
        first_out.set()
        second.result()
    assert before[0] and (warnings.filters, warnings.showwarning) == before
