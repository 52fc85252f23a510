"""The report's layout, measured in a real browser at the widths of a phone and a desk."""

import json
import os
import re
import shutil
import subprocess
from html import escape

import numpy as np
import pandas as pd
import pytest

import permgl

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
WIDTHS = 390, 1200
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --dump-dom"
)

# Each frame holds the report. Text in a drawing shrinks with the drawing.
MEASURE = """
function measure(frame) {
  const page = frame.contentDocument;
  const all = (selector) => [...page.querySelectorAll(selector)].filter(
    (each) => each.getBoundingClientRect().width > 0);
  const zoom = (svg) => svg.getBoundingClientRect().width / svg.getAttribute("width");
  const size = (text) => text.getAttribute("font-size") * zoom(text.ownerSVGElement);
  return {
    overflow: Math.max(...all("html, .wide").map((each) => each.scrollWidth - each.clientWidth)),
    smallest_text: Math.min(...all("svg text").map(size)),
    drawings: all("svg").length,
  };
}
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(measure);
  document.body.textContent = "measured " + JSON.stringify(found);
};
"""


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium, which scripts/setup adds on Debian")
def test_the_report_fits_a_phone_and_a_desk_with_readable_charts(tmp_path):
    rng = np.random.default_rng(0)
    names = [f"customer_{kind}_balance_over_the_last_twelve_months" for kind in ("mean", "peak")]
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=names)
    X["region"] = rng.choice(["north", "south", "east"], 600)

    def model(X):
        return 1e5 * X[names[0]] * (X.region == "north") + 3e4 * X[names[1]]

    y = model(X) + rng.normal(0, 1e4, 600)
    page = permgl.explain(model, X, y, by="region", why=0, repeats=3).to_html()
    frames = [f'<iframe width="{width}" srcdoc="{escape(page)}"></iframe>' for width in WIDTHS]
    path = tmp_path / "frames.html"
    path.write_text(f'<meta charset="utf-8">{"".join(frames)}<script>{MEASURE}</script>', "utf-8")

    command = [BROWSER, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium refuses to start as root otherwise
    output = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    phone, desk = json.loads(re.search(r"measured (\[.*\])", output)[1])
    assert phone["drawings"] == desk["drawings"] >= 6
    for layout in (phone, desk):
        assert layout["overflow"] <= 0 and layout["smallest_text"] >= 9.5
