"""A notebook that is run, saved and opened again in a real JupyterLab, as Chromium shows it."""

import io
import json
import os
import subprocess
import sys
import time

import nbformat
import numpy as np
import pytest
from PIL import Image

from permgl.support import theme

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is a display")

SETUP = """
import numpy as np, pandas as pd, permgl
from sklearn.linear_model import Ridge
X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["$in", "$out", "noise"])
y = 3 * X["$in"] - X["$out"]
result = permgl.explain(Ridge().fit(X, y), X, y)
stiff = permgl.explain(Ridge(300).fit(X, y), X, y)
"""
# Each cell, and words that its saved output must show.
CELLS = {
    f"{SETUP}result": "The model relies most on $in",
    "permgl.compare({'free': result, 'stiff': stiff})": "stiff against free",
    "permgl.select(Ridge(), X, y)": '["$in", "$out"]',
    "permgl.show(Ridge().fit(X, y), X, y)": "Run this cell again for the live scene.",
}
SERVER = (
    "-m jupyterlab --no-browser --allow-root --ip=127.0.0.1 --port=0 --expose-app-in-browser "
    "--LabApp.news_url=None --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate "
    "--LabApp.extension_manager=readonly"
)
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # draws cells that are out of view too
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


class Lab:
    """JupyterLab's page, with the folder that it serves."""

    def __init__(self, page, folder):
        self.page = page
        self.folder = folder
        self.outputs = None  # of the cells of the notebook that was opened last

    def do(self, command, **arguments):
        script = "async (call) => { await jupyterapp.commands.execute(...call) }"
        self.page.evaluate(script, [command, arguments])

    def open(self, name):
        self.do("docmanager:open", path=name)
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
        panel = self.page.evaluate("jupyterapp.shell.currentWidget.id")
        self.outputs = self.page.locator(f"[id='{panel}'] .jp-Cell-outputArea")


@pytest.fixture
def lab(browser, tmp_path):
    own = tmp_path / "jupyter"
    for name, values in SETTINGS.items():
        path = own / f"lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        environment[name] = str(own)
    command = [sys.executable, *SERVER.split()]
    with subprocess.Popen(command, env=environment, cwd=tmp_path) as server:
        try:
            deadline = time.monotonic() + 120
            while not any(own.glob("jpserver-*-open.html")):  # written after the address
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            address = json.loads(next(own.glob("jpserver-*.json")).read_text())
            browser.set_viewport_size({"width": 1200, "height": 2600})
            browser.goto(f"{address['url']}lab?token={address['token']}")
            browser.wait_for_function("window.jupyterapp?.restored.then(() => true)")
            yield Lab(browser, tmp_path)
        finally:
            server.terminate()


def pixels_of(screenshot, element):
    box = element.bounding_box()
    corners = (box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"])
    return np.array(screenshot.crop(corners), int)


def check_outputs(lab, near):
    """Each cell shows its words, which stand out from their ground, and a chart at full size."""
    screenshot = Image.open(io.BytesIO(lab.page.screenshot())).convert("RGB")
    for output, words in zip(lab.outputs.all(), CELLS.values(), strict=True):
        assert np.ptp(pixels_of(screenshot, output.get_by_text(words)).mean(axis=-1)) > 150
        chart = output.locator("img:visible")
        assert chart.evaluate("image => image.width / image.naturalWidth") > 0.9
        drawn = pixels_of(screenshot, chart)
        assert (near(drawn, theme.ACCENT) | near(drawn, theme.LIGHT[theme.ACCENT])).sum() > 300
        ground = np.median(drawn, axis=(0, 1))
        title = drawn[8:24, 8:200]
        assert (abs(title - ground).min(axis=-1) > 150).sum() > 100
    shown = lab.outputs.last.inner_text()
    assert shown.strip() == list(CELLS.values())[-1]  # and nothing of the widget, which is gone


def test_a_saved_notebook_shows_words_and_charts_trusted_or_not(lab, near):
    cells = [nbformat.v4.new_code_cell(code) for code in CELLS]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), lab.folder / "own.ipynb")
    lab.open("own.ipynb")
    lab.do("notebook:run-all-cells")
    lab.outputs.last.locator(".permgl-live img[src]").wait_for()
    assert "Run this cell again" not in lab.outputs.last.inner_text()
    lab.do("docmanager:save")
    lab.do("notebook:shutdown-kernel")
    lab.do("application:close-all")

    # Jupyter trusts a notebook by its signature, which any change breaks.
    sent = nbformat.read(lab.folder / "own.ipynb", 4)
    sent.metadata["title"] = "Sent by a colleague"
    nbformat.write(sent, lab.folder / "sent.ipynb")
    for name, trusted in (("own.ipynb", True), ("sent.ipynb", False)):
        lab.open(name)
        lab.outputs.last.get_by_text("Run this cell again").wait_for()
        cell = "jupyterapp.shell.currentWidget.content.model.cells.get(0)"
        assert lab.page.evaluate(f"{cell}.trusted") == trusted
        for colours in ("Dark", "Light"):
            lab.do("apputils:change-theme", theme=f"JupyterLab {colours}")
            lab.page.locator(f"body[data-jp-theme-name$={colours}]").wait_for(state="attached")
            lab.page.locator("#jupyterlab-splash").wait_for(state="detached")
            check_outputs(lab, near)
