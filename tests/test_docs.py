import re
from pathlib import Path

import pytest

from permgl.cli import main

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
    assert names.keys() & {"permgl", "permutation_importance"} or any(tmp_path.iterdir())


def test_the_worked_audit_finds_what_it_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "audit.md").read_text("utf-8")
    exec(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)[0], {})
    for command in re.findall(r"^permgl (.*)", page, re.M):
        assert main(command.split()) == 0
    printed = capsys.readouterr().out
    sentences = " ".join(printed.split())
    for line in (r"Income .* falls", r"Records .* highest at yes", r"Marital .* unclear"):
        assert re.search(f"^{line}", printed, re.M)
    assert re.search(r"false positive rate is \S+ where Age is up to 27, against", sentences)
    assert "It is carried by Seniority" in sentences
    assert "The first suspect is Income" in sentences
    assert re.search(r"^\d+ of 12 columns give ROC AUC", printed, re.M)
    assert "Importance" in Path("audit.html").read_text("utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(("page", "link"), found(r"\]\((?!http)([^)]+)"))
def test_a_link_leads_to_a_file_and_its_heading(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / (name or page.name)
    assert target.is_file()
    if anchor:
        assert anchor in anchors(target)
