"""Every example in a docstring runs, and everything public has one."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import permgl

ROOT = Path(permgl.__file__).parent
MODULES = [
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.fixture(scope="module")
def names():
    """What the example of `Result` defines, which later examples continue from."""
    names = {}
    for example in doctest.DocTestParser().get_examples(permgl.Result.__doc__):
        exec(example.source, names)
    names["comparison"] = permgl.compare({"before": names["result"], "after": names["result"]})
    return names


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_of_a_module_run(module, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    failed, attempted = doctest.testmod(import_module(module), extraglobs=names, optionflags=flags)
    assert attempted and not failed


def public_callables():
    for name in sorted(set(permgl.__all__) - {"PermglError"}):
        value = getattr(permgl, name)
        yield pytest.param(value, id=name)
        for member, method in vars(value).items() if inspect.isclass(value) else ():
            if inspect.isfunction(method) and not member.startswith("_"):
                yield pytest.param(method, id=f"{name}.{member}")


@pytest.mark.parametrize("value", list(public_callables()))
def test_everything_public_has_its_parameters_and_an_example(value):
    assert ">>> " in value.__doc__
    if inspect.isfunction(value):
        for parameter in set(inspect.signature(value).parameters) - {"self"}:
            assert re.search(rf"\b{parameter}\b", value.__doc__), parameter


def test_the_public_members_of_a_result_are_the_documented_ones():
    reference = (ROOT.parent / "docs" / "reference.md").read_text("utf-8")
    public = [name for name in dir(permgl.Result) if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"`{name}[`(]", reference)] == []
