import signal
import subprocess
import sys

import pytest

from experiments import interrupts


def test_defer_signals_raises_after_block():
    events = []
    with (
        pytest.raises(interrupts.Interrupted),
        interrupts.stop_on_signals(),
        interrupts.defer_signals(),
    ):
        signal.raise_signal(signal.SIGINT)
        events.append("saved")
    assert events == ["saved"]


def test_stop_on_signals_forked_worker_terminates_without_traceback():
    script = """if True:
        import multiprocessing, signal, time
        from experiments import interrupts
        with interrupts.stop_on_signals():
            worker = multiprocessing.get_context("fork").Process(target=time.sleep, args=[20])
            worker.start()
            worker.terminate()
            worker.join()
            try:
                signal.raise_signal(signal.SIGTERM)
            except interrupts.Interrupted:
                print(worker.exitcode)"""
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == (f"{-signal.SIGTERM}\n", "")
