import os
import subprocess
import sys
import threading
import time

import pytest

from permgl.errors import PermglError
from permgl.frontends.jobs import Jobs


def answer(jobs):
    while (found := jobs.take()) is None:
        time.sleep(0.002)
    return found


def test_only_the_newest_of_many_requests_runs():
    jobs, started, release, ran = Jobs(), threading.Event(), threading.Event(), []
    jobs.submit(lambda progress: started.set() or (release.wait() and "stale"))
    started.wait()
    for number in range(1, 20):
        jobs.submit(lambda progress, number=number: ran.append(number) or number)
    release.set()
    assert (answer(jobs), ran, jobs.busy) == (19, [19], False)


def test_a_job_adds_no_environment_variable_under_the_drivers_feet():
    code = """
import os
from permgl.sources import Demo
from permgl.frontends.run_request import Options, compute
before = set(os.environ)
compute(Demo(rows=100), Options(), None, lambda *_: None)
print(set(os.environ) - before)
"""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("KMP_")}
    assert subprocess.check_output([sys.executable, "-c", code], env=clean).strip() == b"set()"


def test_a_crash_becomes_a_message():
    jobs = Jobs()
    jobs.submit(lambda progress: 1 / 0)
    with pytest.raises(PermglError, match="ZeroDivisionError"):
        answer(jobs)
