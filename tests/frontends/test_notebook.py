"""A real kernel with no display, and this test in the place of the notebook's page."""

import io
import os
import sys
import time

import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel
from PIL import Image

from permgl.support import theme

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is a display")
WIDGET = "application/vnd.jupyter.widget-view+json"


class Page:
    def __init__(self, client):
        self.client, self.widget = client, None

    def run(self, code):
        """What the cell displays."""
        shown = []
        reply = self.client.execute_interactive(code, output_hook=shown.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        return [each["content"]["data"] for each in shown if "display_data" in each["msg_type"]]

    def send(self, **data):
        message = self.client.session.msg("comm_msg", {"comm_id": self.widget, "data": data})
        self.client.shell_channel.send(message)

    def event(self, kind, **details):
        usual = {"modifiers": [], "buttons": [], "button": 0, "x": 200, "y": 200}
        self.send(method="custom", content={"type": kind, **usual, **details})

    def frame(self):
        """The next picture at rest, which is the one that comes as a PNG."""
        while True:
            message = self.client.get_iopub_msg(timeout=60)
            content = message["content"].get("data", {}).get("content", {})
            if content.get("type") == "framebufferdata":
                feedback = {"index": content["index"], "timestamp": 0, "localtime": 0}
                self.send(method="update", state={"_frame_feedback": feedback})
                if content["mimetype"] == "image/png":
                    return np.array(Image.open(io.BytesIO(message["buffers"][0])), int)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    manager, client = start_new_kernel(env=environment | {"IPYTHONDIR": str(folder)}, cwd=folder)
    page = Page(client)
    page.run("import permgl; permgl.record")
    yield page
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_the_scene_is_live_in_the_cell(page, near):
    *_, shown, _, stored = page.run("view = permgl.show(rows=500, repeats=2)")
    assert (
        "data:image/svg" in stored["text/html"] and WIDGET not in stored
    )  # for a page that is reopened
    page.widget = shown[WIDGET]["model_id"]
    page.send(method="update", state={"_has_visible_views": True})
    page.event("resize", width=600, height=420, ratio=1.5)
    before = page.frame()
    assert before.shape[:2] == (630, 900)
    page.event("key_down", key="End")
    assert near(page.frame(), theme.ACCENT).sum() > near(before, theme.ACCENT).sum() + 500

    page.event("wheel", dx=0, dy=-300)
    page.frame()
    page.run("zoomed = view.scene.views[0]; assert zoomed.width < 0.9")
    page.event("pointer_down", button=1, buttons=[1])
    page.event("pointer_move", buttons=[1], x=260)
    page.event("pointer_up", button=1, x=260)
    page.frame()
    page.run("assert view.scene.views[0].left < zoomed.left")
    page.run("import gc, weakref; rows = weakref.ref(view.scene.picture.cloud.replay); view.quit()")
    page.run("gc.collect(); assert rows() is None")


HELD_BACK = """
import threading
from permgl.frontends import runs
go_on, run, quick_rows = threading.Event(), runs.run, runs.quick_rows
def held_back(problem, options, progress, **named):
    while not (options.max_rows or go_on.wait(0.002)):
        progress("Scoring shuffles", 0.5)
    return run(problem, options, progress, **named)
runs.run, runs.quick_rows = held_back, lambda problem, options: 200
"""


def test_a_sample_is_labelled_and_can_be_kept_until_all_rows_replace_the_stored_chart(page):
    def scene_says(words):
        deadline = time.monotonic() + 60
        while words not in page.run("display(view.scene.status)")[-1]["text/plain"]:
            assert time.monotonic() < deadline

    page.run(HELD_BACK)
    *_, shown, _, stored = page.run("view = permgl.show(rows=1000, repeats=2)")
    assert "a random sample of 200 of 1,000 rows" in stored["text/plain"]
    scene_says("50% (click here and press X to stop)")
    page.widget = shown[WIDGET]["model_id"]
    page.event("key_down", key="x")
    scene_says("Stopped at a sample")
    page.run("go_on.set(); runs.run, runs.quick_rows = run, lambda problem, options: None")
    page.event("key_down", key="x")
    while (message := page.client.get_iopub_msg(timeout=60))["msg_type"] != "update_display_data":
        pass
    whole = message["content"]["data"]["text/plain"]
    assert "1,000 rows" in whole and "random sample" not in whole
    page.run("view.quit(); runs.quick_rows = quick_rows")


def test_a_clip_is_shown_and_a_missing_widget_gets_the_chart(page):
    [clip] = page.run("permgl.record('a.mp4', rows=200, seconds=1, fps=2, size=(320, 240))")
    assert "data:video/mp4;base64" in clip["text/html"]
    page.run("import os; os.environ['__EGL_VENDOR_LIBRARY_FILENAMES'] = 'none.json'")
    [no_gl] = page.run("permgl.show(rows=200)")
    [no_widget] = page.run("import sys; sys.modules['jupyter_rfb'] = None; permgl.show(rows=200)")
    assert "data:image/svg" in no_gl["text/html"] and "OpenGL does not work" in no_gl["text/html"]
    assert "data:image/svg" in no_widget["text/html"] and "jupyter_rfb" in no_widget["text/html"]
