import os
import subprocess
import sys

import pytest

from permgl.data.remarks import Remarks
from permgl.frontends.platform import libraries, system
from permgl.io.model_files import read_model
from permgl.support.errors import PermglError

linux = pytest.mark.skipif(sys.platform != "linux", reason="X11 and Mesa are Linux's")
windowed = pytest.mark.skipif(not system.has_display(), reason="needs a display")


@pytest.fixture
def headless(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def probe(monkeypatch, tmp_path):
    """Put a script in the place of the real probe."""

    def replace(source):
        path = tmp_path / "probe.py"
        path.write_text(source)
        monkeypatch.setattr(system, "PROBE", path)

    return replace


@windowed
@pytest.mark.parametrize("mode", ["qt", "glfw"])
def test_a_working_window_names_its_renderer(mode):
    assert system.require(mode).startswith("OpenGL ")


def test_recordings_and_charts_need_no_display(headless):
    assert system.require("record").startswith("OpenGL ")
    assert system.require("svg") == ""


@linux
@pytest.mark.parametrize("mode", ["qt", "glfw"])
def test_no_display_says_how_to_get_one(headless, mode):
    assert not system.has_display()
    with pytest.raises(PermglError, match=r"no display.*ssh -X"):
        system.require(mode)


@linux
def test_wayland_alone_is_a_display(headless, monkeypatch):
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-0")
    assert system.has_display()


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_macos_and_windows_need_no_variable_and_no_debian_package(headless, monkeypatch, platform):
    with monkeypatch.context() as patch:
        patch.setitem(libraries.QT, "libabsent.so.1", "libabsent1")
        patch.setattr(sys, "platform", platform)
        found = system.has_display(), system.library_cure("qt")
    assert found == (True, "")


@linux
@pytest.mark.parametrize("mode", ["qt", "glfw"])
def test_a_dead_display_is_named_and_no_library_is_blamed(headless, monkeypatch, mode):
    # With no colon this is no address, so nothing is contacted.
    monkeypatch.setenv("DISPLAY", "gone")
    with pytest.raises(PermglError, match=r"does not answer \(DISPLAY=gone\)") as refusal:
        system.require(mode)
    assert "cursor" not in str(refusal.value)


@windowed
def test_an_unknown_qt_platform_is_named(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "nonsense")
    with pytest.raises(PermglError, match="QT_QPA_PLATFORM=nonsense"):
        system.require("qt")


@pytest.mark.parametrize("binding", ["PyQt5", "PySide6"])
def test_another_qt_binding_is_named_with_the_cure(monkeypatch, binding):
    monkeypatch.setattr(system, "has_display", lambda: True)
    monkeypatch.setitem(sys.modules, f"{binding}.QtCore", sys)
    with pytest.raises(PermglError, match=f"already loaded {binding}.*QT_API=pyqt6"):
        system.require("qt")
    system.load_qt()  # the other windows work beside it, unless its libraries clash
    monkeypatch.setitem(sys.modules, "PyQt6.QtSvg", None)
    with pytest.raises(PermglError, match=f"already loaded {binding}"):
        system.load_qt()


@linux
def test_recording_ignores_the_desktop_s_egl_platform_and_leaves_it_set(headless, monkeypatch):
    monkeypatch.setenv("EGL_PLATFORM", "x11")
    code = (
        "import os; from permgl.frontends.recording.offscreen import Offscreen; "
        "Offscreen(); print(os.environ['EGL_PLATFORM'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "x11"


@linux
def test_a_missing_driver_names_its_package(monkeypatch, tmp_path):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_DIRS", str(tmp_path))
    with pytest.raises(PermglError, match=r"(?s)No OpenGL driver.*install libgl1-mesa-dri"):
        system.require("record")


@linux
def test_having_no_fonts_is_refused_rather_than_drawn_blank(monkeypatch, tmp_path):
    settings = tmp_path / "fonts.conf"
    settings.write_text(f"<fontconfig><cachedir>{tmp_path}</cachedir></fontconfig>")
    monkeypatch.setenv("FONTCONFIG_FILE", str(settings))
    with pytest.raises(PermglError, match=r"(?s)No font.*install fonts-dejavu-core"):
        system.require("svg")


@linux
def test_only_the_missing_libraries_of_the_mode_are_named(probe, monkeypatch):
    probe("raise ImportError")
    monkeypatch.setitem(libraries.QT, "libabsent.so.1", "libabsent1")
    monkeypatch.setitem(libraries.QT_ON_X11, "libxcb-absent.so.0", "libxcb-absent0")
    with pytest.raises(PermglError, match=r"apt-get install libabsent1$"):
        system.require("svg")
    assert system.library_cure("qt").endswith("apt-get install libabsent1 libxcb-absent0")


def test_a_driver_that_dies_is_reported_in_its_own_words(probe):
    probe(r"""
import os
os.write(1, b"permgl\tdriver\nchatter from the driver\n")
os.write(2, b"out of \x1b[31mluck\n")
os._exit(134)
""")
    with pytest.raises(PermglError, match=r"(?s)No OpenGL driver.*out of \\x1b\[31mluck"):
        system.require("record")


def test_a_probe_that_hangs_is_given_up(probe, monkeypatch):
    probe("import time; time.sleep(60)")
    monkeypatch.setattr(system, "PROBE_SECONDS", 0.2)
    with pytest.raises(PermglError, match="no answer in"):
        system.require("record")


def test_a_service_that_the_probe_starts_is_not_waited_for(probe, monkeypatch):
    probe(
        "import subprocess, sys; print('permgl\\tready')\n"
        "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(8)'])"
    )
    assert system.run_check([str(system.PROBE)], 6) == (
        "ready",
        [],
        "the check ended with status 0",
    )


def test_opengl_2_1_is_the_oldest_accepted(probe):
    probe(r"print('permgl\tready\t2.1 Metal - 88\tApple M2')")
    assert system.require("record") == "OpenGL 2.1 Metal - 88 on Apple M2"
    probe(r"print('permgl\tready\t1.1.0\tGDI Generic')")
    with pytest.raises(PermglError, match=r"needs OpenGL 2\.1.*GDI Generic"):
        system.require("record")


def test_checking_loads_nothing_heavy_and_leaves_the_environment_alone():
    before = dict(os.environ)
    system.require("svg")
    assert dict(os.environ) == before
    code = (
        "import sys, permgl.frontends.platform.system as s; s.require('svg'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"PyQt6", "vispy", "glfw", "sklearn", "pandas"} & set(loaded)


def test_a_missing_openmp_is_not_blamed_on_the_model(tmp_path, monkeypatch):
    (tmp_path / "needs_openmp.py").write_text("raise OSError('not loaded: @rpath/libomp.dylib')")
    (tmp_path / "model.pkl").write_bytes(b"cneeds_openmp\nModel\n.")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PermglError, match="brew install libomp"):
        read_model(tmp_path / "model.pkl", (), Remarks())
