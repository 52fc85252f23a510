"""Start-up times in new processes, and what 100 presses of New Dataset leave behind.

python scripts/bench_start.py        (needs a display)
"""

import gc
import statistics
import subprocess
import sys
import time

import psutil

# Runs the real command, and ends it at the window's first frame.
FIRST_FRAME = """
import os, permgl.cli
from vispy.app import Canvas
swap = Canvas.swap_buffers
Canvas.swap_buffers = lambda canvas, event=None: (swap(canvas), os._exit(0))
permgl.cli.main(["view", "--window", "{}"])
"""
COMMANDS = {
    "import numpy": ["-c", "import numpy"],
    "import permgl": ["-c", "import permgl"],
    "permgl --help": ["-m", "permgl", "--help"],
    "import sklearn.linear_model": ["-c", "import os, sklearn.linear_model; os._exit(0)"],
    "first frame, Qt": ["-c", FIRST_FRAME.format("qt")],
    "first frame, glfw": ["-c", FIRST_FRAME.format("glfw")],
    "permgl run": ["-m", "permgl", "run"],
}


def seconds(arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def new_datasets():
    from bench_window import Demo, MainWindow, Options, QTest, Session, application, wait

    application.prepare()
    window = MainWindow(Session(Demo(), Options()))
    window.show()
    for press in range(111):
        window.live.press("N")
        wait(lambda: not window.session.jobs.busy)
        window.live.press("End")
        QTest.qWait(40)
        if press in (10, 60, 110):
            gc.collect()
            process, objects = psutil.Process(), window.scene.context.shared.parser._objects
            print(
                f"after {press:>3} new datasets: {process.memory_info().rss / 2**20:.0f} MiB, "
                f"{process.num_threads()} threads, {len(objects)} GL objects"
            )
    window.close()


if __name__ == "__main__":
    for name, command in COMMANDS.items():
        print(f"{name:<28} {statistics.median(seconds(command) for _ in range(5)):.2f} s")
    new_datasets()
