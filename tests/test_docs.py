import re
from pathlib import Path

import pytest

import permgl

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
PAGES.append(ROOT / "tests" / "released_examples.md")


def found(pattern):
    return [
        pytest.param(page, match, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, match in enumerate(re.findall(pattern, page.read_text("utf-8"), re.S | re.M))
    ]


@pytest.mark.parametrize(("page", "code"), found(r"^```python\n(.*?)^```"))
def test_an_example_runs(page, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(compile(code, page.name, "exec"), names)
    assert names.get("permgl") is permgl or "permutation_importance" in names


@pytest.mark.parametrize(("page", "link"), found(r"\]\((?!http)([^)#]+)"))
def test_a_link_leads_to_a_file(page, link):
    assert (page.parent / link).is_file()
