"""Both windows as programs, driven by real key and mouse events and read off the screen."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from PIL import ImageGrab

from permgl.support import theme

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="drives X11")


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def until(condition):
    deadline = time.monotonic() + 40
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Desktop:
    def __init__(self, display):
        self.env = {**os.environ, "DISPLAY": display}
        self.env.pop("WAYLAND_DISPLAY", None)

    def do(self, *words):
        command = ["xdotool", *map(str, words)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout.strip()

    def look(self):
        return np.array(ImageGrab.grab(xdisplay=self.env["DISPLAY"]))


@pytest.fixture(scope="module")
def desktop():
    """A display of its own, so that no other test takes the keyboard."""
    quiet = {"stderr": subprocess.DEVNULL}
    server = ("Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1400x900x24")
    with running(*server, stdout=subprocess.PIPE, **quiet) as xvfb:
        made = Desktop(f":{int(xvfb.stdout.readline())}")
        with running("openbox", env=made.env, **quiet):
            until(lambda: made.do("get_num_desktops"))
            yield made


@pytest.mark.parametrize("window", ["glfw", "qt"])
def test_a_lecture_by_keys_and_mouse(desktop, near, window):
    def count(colour):
        return near(desktop.look()[::2, ::2], colour, 25).sum()

    def settled():
        looks = [desktop.look()]
        until(
            lambda: time.sleep(0.25) or looks.append(desktop.look()) or np.array_equal(*looks[-2:])
        )
        return near(looks[-1], theme.TEAL, 20)

    def size():
        return desktop.do("getactivewindow", "getwindowgeometry").split()[-1]

    command = (sys.executable, "-m", "permgl", "view", "--window", window, "--rows", "500")
    with running(*command, "--repeats", "1", env=desktop.env, stderr=subprocess.PIPE) as app:
        until(lambda: "permgl" in desktop.do("getactivewindow", "getwindowname"))
        desktop.do("mousemove", 5, 895, "key", "space", "plus", "plus")  # while it still computes
        until(lambda: count(theme.RED) > 300)
        desktop.do("key", "End")
        home = settled()
        assert count(theme.ACCENT) > 1500

        process = psutil.Process(app.pid)
        process.cpu_percent()
        time.sleep(1)
        assert process.cpu_percent() < 5

        desktop.do(
            "mousemove", 400, 350, "mousedown", 1, "mousemove", 440, 350, "mousemove", 500, 350
        )
        desktop.do("mouseup", 1, "mousemove", 5, 895)
        panned = settled()
        shifted = np.roll(home, 100, axis=1)[300:500, 350:750]
        assert (panned[300:500, 350:750] & shifted).sum() > 0.7 * shifted.sum() > 300
        desktop.do("mousemove", 400, 350, "click", 4, "click", 4, "mousemove", 5, 895)
        assert (settled() ^ panned).sum() > 3000
        desktop.do("key", "Home")
        assert np.array_equal(settled(), home)

        plain = count(theme.ACCENT)
        desktop.do("key", "question")
        until(lambda: count(theme.ACCENT) > plain + 40)
        desktop.do("key", "Escape", "d", "d")
        until(lambda: settled().sum() < 0.7 * home.sum())
        desktop.do("key", "n")
        until(lambda: count(theme.RED) < 30)
        desktop.do("key", "2")
        until(lambda: count(theme.RED) > 100)
        desktop.do("key", "p", "o")
        until(lambda: count(theme.CHANGES[0]) > 100 and count(theme.RED) < 30)
        desktop.do("key", "p", "o")
        until(lambda: count(theme.RED) > 100)

        windowed = size()
        desktop.do("key", "f")
        until(lambda: size() == "1400x900" and count(theme.RED) > 100)
        desktop.do("key", "f")
        until(lambda: size() == windowed)
        desktop.do("key", "q")
        assert (app.wait(20), app.stderr.read()) == (0, b"")


@pytest.mark.parametrize("window", ["glfw", "qt"])
def test_a_mistake_on_the_command_line_ends_in_a_message_and_a_failure(desktop, window):
    command = (
        sys.executable,
        "-m",
        "permgl",
        "view",
        "no.csv",
        "--target",
        "y",
        "--window",
        window,
    )
    with running(*command, env=desktop.env, stderr=subprocess.PIPE, text=True) as app:
        if window == "qt":  # it shows a dialog, and stays open for another table
            until(
                lambda: len(desktop.do("search", "--onlyvisible", "--name", "permgl").split()) > 1
            )
            until(
                lambda: (
                    desktop.do("key", "Return", "sleep", 0.3, "key", "q") or app.poll() is not None
                )
            )
        app.wait(40)
        message = app.stderr.read()
        assert app.returncode == 1 and "no.csv" in message and "Traceback" not in message


# The first run on all rows never ends. Each change of the notice or of the rows is printed.
FROM_A_SAMPLE = """
import time, permgl
from permgl.frontends import live, runs
run, status, attempts, seen = runs.run, live.Live._status, [], set()
def held_back(problem, options, progress, **named):
    attempts.append(options)
    while len(attempts) == 2:
        progress("Scoring shuffles", 0.5)
        time.sleep(0.01)
    return run(problem, options, progress, **named)
def printed(self):
    picture, words = self.scene.picture, status(self)
    zoomed = self.scene.views[0].width < 0.9
    line = f"{picture and picture.cloud.size} drawn, zoomed {zoomed}: {words}"
    if line not in seen:
        seen.add(line)
        print(ascii(line), flush=True)
    return words
runs.run, runs.quick_rows, live.Live._status = held_back, lambda problem, options: 200, printed
permgl.show(window="glfw", rows=1000, repeats=2)
"""


def test_the_glfw_window_keeps_a_sample_and_then_its_zoom_on_all_rows(desktop, tmp_path):
    log = tmp_path / "notices.txt"
    command = (sys.executable, "-c", FROM_A_SAMPLE)
    with log.open("w") as file, running(*command, env=desktop.env, stdout=file) as app:
        until(lambda: "50% (press X to stop)" in log.read_text())
        until(lambda: "permgl" in desktop.do("getactivewindow", "getwindowname"))
        desktop.do("mousemove", 400, 350, "click", 4, "click", 4, "click", 4, "key", "x")
        until(lambda: "200 drawn, zoomed True: Stopped at a sample" in log.read_text())
        desktop.do("key", "x")
        until(lambda: "1000 drawn, zoomed True: 1,000 rows" in log.read_text())
        desktop.do("key", "q")
        assert app.wait(20) == 0


def test_a_notebook_stays_alive_through_two_windows(desktop, near):
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(env=desktop.env)

    def run(code):
        assert client.execute_interactive(code, timeout=60)["content"]["status"] == "ok"

    try:
        for _ in range(2):
            run("import permgl; window = permgl.show()")
            until(lambda: near(desktop.look(), theme.TEAL).sum() > 5000)
            run("assert window.isVisible()")
            desktop.do("key", "q")
            until(lambda: not near(desktop.look(), theme.TEAL).any())
        run("assert 1 + 1 == 2")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
