"""How compiled loops are kept on disk."""

import os
import subprocess
import sys

import pytest

LOOP = """
from helper import amount
from permgl.support.kernels.compiling import entry

@entry
def loop():
    return amount()

print(loop(), len(loop.stats.cache_hits))
"""
HELPER = """
from permgl.support.kernels.compiling import step

@step
def amount():
    return {}
"""


@pytest.fixture
def run(tmp_path):
    """In a new process: what a loop gets from its helper's file, and whether it came from disk."""
    (tmp_path / "loop.py").write_text(LOOP)

    def run(amount, **variables):
        (tmp_path / "helper.py").write_text(HELPER.format(amount))
        command = [sys.executable, "-B", tmp_path / "loop.py"]
        said = subprocess.check_output(command, env=os.environ | variables, text=True)
        return tuple(map(int, said.split()))

    return run


def test_a_loop_is_compiled_again_only_when_a_file_beside_it_changes(run):
    assert [run(1), run(1), run(2)] == [(1, 0), (1, 1), (2, 0)]


def test_a_loop_runs_where_no_folder_can_be_written(run, tmp_path):
    (file := tmp_path / "__pycache__").touch()  # even root can make no folder inside a file
    variables = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), str(file))
    assert run(1, **variables) == (1, 0)
    assert not list(tmp_path.rglob("*.nbi"))
