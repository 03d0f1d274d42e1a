import math
import multiprocessing
import operator
import os
import time
from functools import partial

import pytest

from maskc.verify.executor import Executor


@pytest.mark.parametrize("jobs", [1, 2, None])
def test_results_keep_the_order_of_the_tasks(jobs):
    assert list(Executor(jobs).map(math.factorial, range(40, 0, -1))) == [
        math.factorial(n) for n in range(40, 0, -1)
    ]


def test_jobs_run_in_other_processes():
    pids = set(Executor(2).map(eval, ["__import__('os').getpid()"] * 4))
    assert os.getpid() not in pids


@pytest.mark.parametrize(("bulky", "overtaken"), [(False, True), (True, False)])
def test_only_bulky_results_make_workers_wait_for_a_long_task(tmp_path, bulky, overtaken):
    last = tmp_path / "last"
    tasks = [partial(appears, last, 60 if overtaken else 0.3), *[int] * 20, last.touch]
    assert next(Executor(2).map(operator.call, tasks, bulky=bulky)) == overtaken


def appears(path, seconds):
    deadline = time.monotonic() + seconds
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return path.exists()


def test_an_error_ends_the_running_tasks():
    before = set(multiprocessing.active_children())
    with pytest.raises(ValueError, match="non-negative"):
        list(Executor(2).map(time.sleep, [-1, 3600, 3600]))
    assert set(multiprocessing.active_children()) == before


@pytest.mark.parametrize("terminal", [False, True])
def test_the_bar_is_for_terminals(capsys, monkeypatch, terminal):
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    assert list(Executor(progress=True).map(abs, [-1, -2], "gadgets")) == [1, 2]
    assert ("gadgets" in capsys.readouterr().err) == terminal
