"""The sentences and labels of reports mean what they say."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd

import permgl


def words(page):
    return " ".join(" ".join(ElementTree.fromstring(page).find("body").itertext()).split())


def table(rows=300):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)), columns=list("abc"))


def test_a_difference_with_no_interval_is_not_called_unclear():
    X = table()
    old, new = (
        permgl.explain(lambda X, n=name: X[n], X, X.a, metric="neg_median_absolute_error")
        for name in "ab"
    )
    text = permgl.compare({"old": old, "new": new}).to_text()
    assert "new cannot be judged against old" in text and "no clear difference" not in text

    whole = replace(permgl.explain(lambda X: X.a + X.b, X, X.a + X.b + X.c), study=None)
    interval = whole.interval.copy()
    interval[0] = np.nan
    part = replace(whole, interval=interval, drops=whole.drops * [[9], [1], [1]])
    text = permgl.compare({"old": whole, "new": part}).to_text()
    assert "no clear difference from old, but a cannot be judged" in text


def test_a_comparison_of_conditional_results_says_so():
    X = table()
    both = permgl.compare([permgl.explain(lambda X: X.a, X, X.a + X.b, conditional=True)] * 2)
    assert both.to_text().startswith("Conditional importance as the drop in R²")
    assert "Conditional importance: drop in R²" in words(both.to_html())
