import os
import subprocess
import sys
import threading
import time

import pytest

from permgl.frontends.jobs import Jobs, ModelLock
from permgl.support.errors import PermglError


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
    assert (answer(jobs), ran) == (19, [19])
    jobs.wait(5)
    assert jobs.take() is None and not jobs.busy


def test_a_job_gives_its_results_in_turn_and_then_its_failure():
    def steps(progress):
        yield from ("rough", "better")
        raise PermglError("no more")

    jobs = Jobs()
    jobs.submit_steps(steps)
    assert [answer(jobs), answer(jobs)] == ["rough", "better"]
    with pytest.raises(PermglError, match="no more"):
        answer(jobs)


def test_a_short_job_gets_the_model_while_a_long_one_reports_progress():
    lock, long, short, events = ModelLock(), Jobs(), Jobs(), []

    def long_work(progress):
        with lock.held(progress) as taking_turns:
            while "short" not in events:
                events.append("enter")
                time.sleep(0.002)
                events.append("leave")
                taking_turns("Scoring", 0.0)
        return True

    def short_work(progress):
        with lock.held(progress):
            return events.append("short") or True

    long.submit(long_work)
    while not events:
        time.sleep(0.002)
    short.submit(short_work)
    assert answer(short) and answer(long) and events[events.index("short") - 1] == "leave"


def test_a_job_adds_no_environment_variable_under_the_drivers_feet():
    code = """
import os
from permgl.sources import Demo
from permgl.frontends.runs import Options, Request, runs_for
before = set(os.environ)
list(runs_for(Request(Demo(rows=100), Options()), None, lambda *_: None))
print(set(os.environ) - before)
"""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("KMP_")}
    assert subprocess.check_output([sys.executable, "-c", code], env=clean).strip() == b"set()"


def test_a_crash_becomes_a_message():
    jobs = Jobs()
    jobs.submit(lambda progress: 1 / 0)
    with pytest.raises(PermglError, match="ZeroDivisionError"):
        answer(jobs)


def test_a_model_that_exits_leaves_nothing_busy():
    jobs = Jobs()
    jobs.submit(lambda progress: sys.exit(3))
    with pytest.raises(PermglError, match="SystemExit"):
        answer(jobs)
    assert not jobs.busy


def test_a_cancelled_job_that_meets_the_programs_end_says_nothing():
    code = """
import atexit, threading
from concurrent.futures import ThreadPoolExecutor
from permgl.frontends.jobs import Jobs
jobs, started, ending = Jobs(), threading.Event(), threading.Event()
jobs.submit(lambda _: started.set() or (ending.wait() and ThreadPoolExecutor().submit(print)))
started.wait()
jobs.cancel()
atexit.register(lambda: ending.set() or jobs.wait(5))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stderr == b""


def test_the_time_left_follows_the_pace_of_the_stage(monkeypatch):
    jobs, now, told = Jobs(), [0.0], []
    monkeypatch.setattr("permgl.support.progress.monotonic", lambda: now[0])

    def work(progress):
        for now[0], stage, done in ((50, "Scoring", 0.1), (60, "Scoring", 0.3), (61, "Next", 0.1)):
            progress(stage, done)
            told.append(jobs.status)
        return True

    jobs.submit(work)
    answer(jobs)
    assert told == ["Scoring… 10%", "Scoring… 30%, about 35 s left", "Next… 10%"]
