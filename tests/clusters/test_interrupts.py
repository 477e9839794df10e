import subprocess
import sys

PROGRAM = """
import signal, weakref
from gpuconform_clusters import interrupts

with interrupts.caught():
    weakref.finalize(lambda: None, signal.raise_signal, signal.SIGINT)
    try:
        interrupts.check()
    except KeyboardInterrupt:
        print("interrupted")
"""


def test_a_signal_inside_a_finalizer_ends_the_work_and_prints_no_traceback():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr) == ("interrupted\n", "")
