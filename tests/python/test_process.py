"""The package among threads, signals, forks and exit. Most of these need a process of their own."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import oclk
import pyopencl as cl
import pyopencl.array as cla
import pytest
from programs import ROOT

TWICE = "kernel twice(x: f32[N], out y: f32[N]) { y[i] = 2 * x[i]; }"
START = f"import os, numpy as np, oclk\nx = np.ones(100000, 'f4')\ntwice = oclk.Kernel({TWICE!r})\n"


def start(script, folder):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tools/python"), "OCLK_CACHE_DIR": str(folder)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", script], env=env, text=True, **pipes)


def finish(process):
    printed, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return printed, errors


def test_exit_with_work_in_flight_is_quiet_and_saves_programs(tmp_path):
    assert finish(start(START + "cycle = [twice, twice(oclk.to_device(x))]; cycle.append(cycle)", tmp_path)) == ("", "")
    assert list(tmp_path.glob("binaries/*"))


def test_use_after_fork_is_an_error(tmp_path):
    script = """
y = twice(oclk.to_device(x))
if os.fork() == 0:
    for use in (lambda: twice(x), lambda: twice(y), y.numpy, oclk.Context, lambda: oclk.sum(x)):
        try:
            use()
        except oclk.Error as error:
            print("fork" in str(error))
    del y, twice
    raise SystemExit
print(os.wait()[1], y.numpy()[0])"""
    assert finish(start(START + script, tmp_path))[0] == "True\n" * 5 + "0 2.0\n"


def test_a_fork_before_any_use_is_harmless(tmp_path):
    script = "import os, oclk\nif os.fork() == 0: print(oclk.zeros(2).numpy())\nelse: os.wait()"
    assert finish(start(script, tmp_path))[0] == "[0. 0.]\n"


def test_ctrl_c_stops_tuning_and_keeps_the_best(tmp_path):
    script = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    twice.tune(x, budget=10000)
except KeyboardInterrupt:
    print(twice.explain(x))"""
    with start(START + script, tmp_path) as process:
        assert "of 10000 s, 1 tried" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "(tuned)" in finish(process)[0]


def test_a_progress_function_can_stop_tuning_or_fail():
    twice, seen = oclk.Kernel(TWICE, context=oclk.Context(cache=False)), []
    result = twice.tune(N=100000, budget=10000, progress=lambda state: seen.append(state) or True)
    assert result.setting == seen[-1].best_setting == twice.plan(N=100000).setting and result.seconds > 0
    with pytest.raises(ZeroDivisionError):
        twice.tune(N=3000, budget=10000, progress=lambda state: 1 / 0)


def test_other_threads_run_while_a_call_waits():
    """The call waits for an event that only another thread signals, so it would never end if it held the lock."""
    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    x, y, gate = cla.to_device(queue, np.ones(100000, "f4")), np.zeros(100000, "f4"), cl.UserEvent(queue.context)
    x.add_event(gate)
    caller = threading.Thread(target=oclk.Kernel(TWICE), args=(x, y))
    caller.start()
    while caller.is_alive() and len(x.events) < 2:
        caller.join(0.01)
    caller.join(0.1)
    assert caller.is_alive() and not y.any()
    gate.set_status(cl.command_execution_status.COMPLETE)
    caller.join()
    assert (y == 2).all()


@pytest.mark.long
def test_pip_installs_from_a_git_url_and_from_a_wheel(tmp_path):
    def run(*words):
        env = {name: value for name, value in os.environ.items() if name != "OCLK_LIBRARY"}
        return subprocess.run(words, check=True, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True).stdout

    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}")
    run("env/bin/pip", "install", *tmp_path.glob("oclk-*.whl"))
    assert run("env/bin/python", "-c", START + "print(twice(x).sum())") == "200000.0\n"
    assert sorted(line.split("==")[0].split()[0] for line in run("env/bin/pip", "freeze").splitlines()) == [
        "numpy",
        "oclk",
    ]
    [library] = tmp_path.rglob("oclk/liboclk.so")
    assert run("ldd", library).count(str(library.parent)) == 2 and (library.parent / "py.typed").exists()
