import os
import signal
import subprocess
import sys
import time

import av
import numpy as np
import psutil
import pytest
from sklearn.linear_model import LinearRegression

import permgl
from permgl.frontends.recording.record import Clip, film, record
from permgl.frontends.recording.worker import Film
from permgl.options import Options
from permgl.sources import Demo
from permgl.support import theme
from permgl.support.progress import Cancelled, silent


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)


def recorder_started(command):
    children = psutil.Process(command.pid).children()
    return any("permgl.frontends.recording.worker" in child.cmdline() for child in children)


def decoded(path):
    # PyAV before 17 heeds the colour matrix of a file only when the range changes too.
    rgb = {"format": "rgb24", "dst_color_range": "JPEG"}
    with av.open(str(path)) as container:
        return np.array([frame.to_ndarray(**rgb) for frame in container.decode(video=0)])


@pytest.mark.parametrize(("suffix", "size"), [(".mp4", (642, 362)), (".gif", (641, 361))])
def test_a_clip_goes_from_the_baseline_to_the_result(tmp_path, demo_study, near, suffix, size):
    path = film(tmp_path / f"a{suffix}", lambda _: demo_study(300), Clip(4, 10, (641, 361)), silent)
    frames = decoded(path)
    assert frames.shape == (40, size[1], size[0], 3)
    scatter, chart = frames[:, 50:260, 40:410], frames[:, :, 425:]
    assert near(scatter[0], theme.TEAL).sum() > 250 and not near(scatter[0], theme.RED).any()
    assert near(scatter[-1], theme.RED).sum() > 90
    assert near(chart[-1], theme.ACCENT).sum() > 1000 > 50 > near(chart[0], theme.ACCENT).sum()
    moved = abs(np.diff(scatter.astype(int), axis=0)).mean(axis=(1, 2, 3)) > 1
    assert moved.sum() >= 6 and not moved[:3].any() and not moved[-8:].any()
    assert os.listdir(tmp_path) == [path.name]
    if suffix == ".mp4":
        with av.open(str(path)) as container:
            codec = container.streams.video[0].codec_context
            assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


def test_a_4k_picture_of_a_users_model(tmp_path, near):
    X = np.random.default_rng(0).normal(size=(500, 1))
    y = X[:, 0] + np.random.default_rng(1).normal(size=500) / 5
    permgl.record(tmp_path / "a.png", LinearRegression().fit(X, y), X, y, size=(3840, 2160))
    (picture,) = decoded(tmp_path / "a.png")
    assert picture.shape == (2160, 3840, 3)
    assert near(picture, theme.RED, 2).sum() > 10_000 and near(picture, theme.TEAL, 2).sum() > 1000
    assert np.ptp(np.argwhere(near(picture[:110, :1200], theme.TEXT, 2))[:, 0]) > 36  # the title


def test_a_picture_of_a_users_model_has_its_mean_prediction_behind_the_rows(tmp_path, near):
    X = np.random.default_rng(0).uniform(size=(300, 2))
    y = X[:, 0] + X[:, 1] / 2
    permgl.record(tmp_path / "a.png", LinearRegression().fit(X, y), X, y)
    (picture,) = decoded(tmp_path / "a.png")
    assert all(near(picture, colour, 14).sum() > 500 for colour in theme.SURFACE)


@pytest.mark.parametrize("rows", [2000, 300_000])
def test_frames_do_not_depend_on_the_order_of_drawing(screen, demo_study, rows):
    clip = Clip(8, 2, (480, 270))
    forward = list(Film(screen, demo_study(rows), clip).frames(silent))
    other = Film(screen, demo_study(rows), clip)
    for number in np.random.default_rng(0).permutation(len(forward)):
        assert np.array_equal(other.draw(number), forward[number])


def test_a_cancelled_recording_keeps_the_old_file(tmp_path, demo_study):
    def cancel(stage, done):
        if done > 0.05:
            raise Cancelled

    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(Cancelled):
        film(tmp_path / "a.mp4", lambda _: demo_study(), Clip(20, size=(320, 240)), cancel)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.mp4", "old")]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("sent", ["SIGINT", "SIGKILL"])
def test_an_interrupted_command_leaves_nothing_behind(tmp_path, sent):
    options = ["--seconds", "600", "--rows", "100", "--size", "320x240"]
    command = [sys.executable, "-m", "permgl", "record", "a.mp4", *options]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as child:
        deadline = time.monotonic() + 60
        # Only the recording process can clean up after a command that was killed.
        while not (os.listdir(tmp_path) and recorder_started(child)):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        child.send_signal(signal.Signals[sent])
        assert "Traceback" not in child.communicate()[1]
    while os.listdir(tmp_path) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert child.returncode and not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("nowhere/a.mp4", {}, "No such file"),
        ("a.avi", {}, "must end in"),
        ("a.mp4", {"size": (9000, 720)}, "8192"),
        ("a.mp4", {"seconds": float("nan")}, "seconds"),
        ("a.mp4", {"fps": 0}, "fps"),
        ("a.gif", {"fps": 60}, "at most 50"),
    ],
)
def test_a_mistake_is_refused_before_any_work(tmp_path, name, options, cause):
    stages = []
    with pytest.raises(permgl.PermglError, match=cause):
        record(tmp_path / name, Demo(), Options(), progress=lambda *s: stages.append(s), **options)
    assert not stages and not os.listdir(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="EGL is used only on Linux")
def test_a_missing_driver_gets_its_cure(tmp_path, demo_study, monkeypatch):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(tmp_path / "none.json"))
    with pytest.raises(permgl.PermglError, match="apt-get install"):
        film(tmp_path / "a.png", lambda _: demo_study(), Clip(), silent)
    assert not os.listdir(tmp_path)


def test_a_picture_of_the_prediction_coloured_by_its_change(tmp_path, near):
    permgl.record(tmp_path / "a.png", rows=500, repeats=2, plot="change")
    scatter = decoded(tmp_path / "a.png")[0, 95:520, 90:825]
    assert near(scatter, theme.CHANGES[0], 2).sum() > 500 and not near(scatter, theme.RED).any()
    assert near(scatter, theme.TEXT, 2).sum() > 700  # the curve
    with pytest.raises(permgl.PermglError, match="'columns' or 'prediction' or 'change'"):
        permgl.record(tmp_path / "a.png", plot="curve")
