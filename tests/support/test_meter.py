"""Progress lines in a log."""

import time

from permgl.support import meter


def test_a_log_gets_no_line_twice(monkeypatch, capsys):
    monkeypatch.setattr(meter, "DELAY", 0)
    monkeypatch.setattr(meter, "_LOG_INTERVAL", 0.001)
    lines = []
    with meter.meter(always=True) as progress:
        for stage, done, line in [("Fitting", 0, "Fitting..."), ("Scoring", 0.42, "Scoring: 42%")]:
            progress(stage, done)
            deadline = time.monotonic() + 30
            while line not in "".join(lines) and time.monotonic() < deadline:
                time.sleep(0.05)
                lines.append(capsys.readouterr().err)
        progress("Scoring", 0.43)
        time.sleep(0.05)
    log = "".join([*lines, capsys.readouterr().err]).replace("Working...\n", "")
    assert log == "Fitting...\nScoring: 42%\n"
