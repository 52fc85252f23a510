"""The report's layout, measured in a real browser at the widths of a phone and a desk."""

import numpy as np
import pandas as pd

import permgl

WIDTHS = 390, 1200

# Text in a drawing shrinks with the drawing.
MEASURE = """
() => {
  const all = (selector) => [...document.querySelectorAll(selector)].filter(
    (each) => each.getBoundingClientRect().width > 0);
  const zoom = (svg) => svg.getBoundingClientRect().width / svg.getAttribute("width");
  const size = (text) => text.getAttribute("font-size") * zoom(text.ownerSVGElement);
  return {
    overflow: Math.max(...all("html, .wide").map((each) => each.scrollWidth - each.clientWidth)),
    smallest_text: Math.min(...all("svg text").map(size)),
    drawings: all("svg").length,
  };
}
"""


def test_the_report_fits_a_phone_and_a_desk_with_readable_charts(browser):
    rng = np.random.default_rng(0)
    names = [f"customer_{kind}_balance_over_the_last_twelve_months" for kind in ("mean", "peak")]
    X = pd.DataFrame(rng.normal(size=(600, 2)), columns=names)
    X["region"] = rng.choice(["north", "south", "east"], 600)

    def model(X):
        return 1e5 * X[names[0]] * (X.region == "north") + 3e4 * X[names[1]]

    y = model(X) + rng.normal(0, 1e4, 600)
    browser.set_content(permgl.explain(model, X, y, by="region", why=0, repeats=3).to_html())
    layouts = []
    for width in WIDTHS:
        browser.set_viewport_size({"width": width, "height": 900})
        layouts.append(browser.evaluate(MEASURE))
    phone, desk = layouts
    assert phone["drawings"] == desk["drawings"] >= 6
    for layout in (phone, desk):
        assert layout["overflow"] <= 0 and layout["smallest_text"] >= 9.5
