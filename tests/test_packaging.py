"""An editable install hides what a wheel would lack, so pyproject.toml is held against the tree."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT, SETUPTOOLS = PYPROJECT["project"], PYPROJECT["tool"]["setuptools"]
FOLDERS = {package: ROOT / folder for package, folder in SETUPTOOLS["package-dir"].items()}
DISTRIBUTIONS = {
    "python_calamine": "python-calamine",
    "sklearn": "scikit-learn",
    "distributed": "dask",
    "IPython": "ipython",
    "markupsafe": "jinja2",
}


def test_every_package_is_listed():
    found = {
        ".".join((package, *module.parent.relative_to(folder).parts))
        for package, folder in FOLDERS.items()
        for module in folder.rglob("*.py")
    }
    assert set(SETUPTOOLS["packages"]) == found


def test_every_shader_is_listed():
    folder, patterns = FOLDERS["permgl_shaders"], SETUPTOOLS["package-data"]["permgl_shaders"]
    listed = {path for pattern in ("*.py", *patterns) for path in folder.glob(pattern)}
    assert listed == set(folder.glob("[!.]*.*"))


def test_the_dependencies_are_those_that_are_imported():
    modules = _imports() - {*FOLDERS, *sys.stdlib_module_names}
    imported = {DISTRIBUTIONS.get(module, module) for module in modules}
    extras = PROJECT["optional-dependencies"]
    assert imported - _names(extras["files"] + extras["dask"] + extras["notebook"]) == _names(
        PROJECT["dependencies"]
    )


@pytest.mark.parametrize(
    ("machine", "kernel", "capped"),
    [("x86_64", 24, {"numba"}), ("arm64", 22, {"av", "PyQt6"}), ("arm64", 24, set())],
)
def test_older_macs_get_versions_that_have_wheels(machine, kernel, capped):
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    mac["platform_version"] = f"Darwin Kernel Version {kernel}.6.0: Mon Apr 22 20:49:37 PDT 2024"
    requirements = map(Requirement, PROJECT["dependencies"])
    assert {r.name for r in requirements if r.marker and r.marker.evaluate(mac)} == capped


def _imports():
    modules = set()
    for path in FOLDERS["permgl"].rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    return {module.partition(".")[0] for module in modules}


def _names(requirements):
    return {re.match(r"[\w.-]+", requirement)[0] for requirement in requirements}
