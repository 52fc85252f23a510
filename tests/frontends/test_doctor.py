import sys
from importlib import metadata

import pytest

from permgl.frontends.platform import doctor, libraries, system
from permgl.support.errors import PermglError


@pytest.fixture
def healthy(monkeypatch):
    monkeypatch.setattr(system, "require", lambda mode: "")


def test_this_machine_is_well_and_its_renderer_and_versions_are_shown():
    text, well = doctor.report()
    assert well, text
    assert "ok, OpenGL " in text
    assert f"vispy {metadata.version('vispy')}" in text


@pytest.mark.parametrize(
    ("driver", "setting", "path"),
    [
        ("4.6.0 NVIDIA 550.54 on NVIDIA GeForce RTX 3060/PCIe/SSE2", "", "compute shader"),
        ("4.6 (Compatibility Profile) Mesa 24 on AMD (radeonsi, LLVM 17)", "", "compute shader"),
        ("4.6.0 NVIDIA 550.54 on NVIDIA GeForce RTX 3060/PCIe/SSE2", "kernel", "numba kernel"),
        ("4.5 (Compatibility Profile) Mesa 22.3.6 on llvmpipe", "", "numba kernel"),
        ("4.5 (Compatibility Profile) Mesa 22.3.6 on llvmpipe", "shader", "compute shader"),
        ("4.2 (Compatibility Profile) Mesa 22.3.6 on Intel HD 4000", "", "numba kernel"),
        ("2.1 Metal - 88 on Apple M2", "shader", "numba kernel"),
    ],
)
def test_the_way_of_counting_is_named(monkeypatch, driver, setting, path):
    monkeypatch.setattr(system, "require", lambda mode: f"OpenGL {driver}")
    monkeypatch.setenv("PERMGL_COUNTING", setting)
    assert f"counts large tables with the {path}" in doctor.report()[0]


def test_an_unknown_way_of_counting_is_a_fault(healthy, monkeypatch):
    monkeypatch.setenv("PERMGL_COUNTING", "gpu")
    text, well = doctor.report()
    assert not well and "Set PERMGL_COUNTING to 'shader' or 'kernel'" in text


def test_a_cure_shared_by_several_modes_is_given_once(monkeypatch):
    def require(mode):
        if mode != "svg":
            raise PermglError("Install a driver.")
        return ""

    monkeypatch.setattr(system, "has_display", lambda: True)
    monkeypatch.setattr(system, "require", require)
    text, well = doctor.report()
    assert not well
    assert text.endswith("\n\nQt window, glfw window, Recording:\n  Install a driver.")
    assert text.count("Install a driver.") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_no_display_is_no_fault_but_the_window_s_missing_libraries_are(healthy, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    text, well = doctor.report()
    assert well
    assert "ssh -X" in text

    monkeypatch.setitem(libraries.QT_ON_X11, "libxcb-absent.so.0", "libxcb-absent0")
    text, well = doctor.report()
    assert not well
    assert text.endswith("apt-get install libxcb-absent0")


def test_a_missing_optional_package_is_advice_and_no_fault(healthy, monkeypatch):
    monkeypatch.setitem(doctor.OPTIONAL, "absent-reader", ("Odd tables", "absent-reader"))
    text, well = doctor.report()
    assert well
    assert "optional: pip install absent-reader" in text
