"""The fake NVML, loaded by pynvml and by ctypes in a process of their own."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpuconform_fixtures.nvml import Card, FakeNvml, NvmlBuildError, build, library, make_cards

CARDS = make_cards([32768, 16384], minors=[3, 2])
WAITER = """
events = nvmlEventSetCreate()
nvmlDeviceRegisterEvents(nvmlDeviceGetHandleByIndex(1), nvmlEventTypeXidCriticalError, events)
"""


@pytest.fixture
def nvml(tmp_path):
    fake = FakeNvml(tmp_path)
    fake.set_cards(CARDS)
    return fake


def run(nvml, code):
    prelude = "import ctypes; from pynvml import *; nvmlInit(); lib = ctypes.CDLL('libnvidia-ml.so.1')\n"
    raiser = f"from gpuconform_fixtures.nvml import FakeNvml; fake = FakeNvml({str(nvml.folder)!r})\n"
    command = [sys.executable, "-c", prelude + raiser + code]
    return subprocess.run(command, env=os.environ | nvml.environment(), capture_output=True, text=True, timeout=60)


def command(*words):
    return subprocess.run([sys.executable, "-m", "gpuconform_fixtures.nvml", *words], capture_output=True, text=True)


def test_pynvml_sees_unequal_cards_with_odd_minors(nvml):
    code = """
for card in map(nvmlDeviceGetHandleByIndex, range(nvmlDeviceGetCount())):
    print(nvmlDeviceGetUUID(card), nvmlDeviceGetMemoryInfo(card).total >> 20, nvmlDeviceGetMinorNumber(card))
"""
    assert run(nvml, code).stdout.splitlines() == [f"{CARDS[0].uuid} 32768 3", f"{CARDS[1].uuid} 16384 2"]


def test_events_are_those_of_registered_cards_since_initialisation(nvml):
    nvml.raise_xid(1, 13)
    code = f"""fake.raise_xid(0, 48); fake.raise_xid(1, 79){WAITER}
event = nvmlEventSetWait_v2(events, 1000)
print(nvmlDeviceGetIndex(event.device), event.eventData)
nvmlEventSetWait_v2(events, 30)
"""
    done = run(nvml, code)
    assert done.stdout == "1 79\n"
    assert "Timeout" in done.stderr


def test_old_callers_get_short_records_and_survive_a_null_handle(nvml):
    code = f"""fake.raise_xid(1, 79){WAITER}
record = (ctypes.c_uint64 * 4)(0, 0, 0, 7)
print(lib.nvmlEventSetWait(events, record, 1000), record[2], record[3])
print(lib.nvmlDeviceGetUUID(None, ctypes.create_string_buffer(80), 80))
"""
    assert run(nvml, code).stdout == "0 79 7\n2\n"


def test_a_malformed_inventory_names_its_line(nvml):
    (nvml.folder / "cards").write_text("GPU-a 1024 0\nGPU-b lots 1\n")
    problem = run(nvml, "").stderr
    assert "cards, line 2" in problem
    assert "Fixture Not Loaded" in problem


@pytest.mark.parametrize("fields", [("two words", 1, 0), ("GPU-a", 0, 0), ("GPU-a", 1, -1), ("GPU-a", 1, 0, "a\nb")])
def test_a_card_that_the_file_cannot_hold_is_refused(fields):
    with pytest.raises(ValueError, match="a card's"):
        Card(*fields)


def test_the_command_writes_an_inventory_and_runs_a_program_on_it(tmp_path):
    assert command("cards", tmp_path, "1024", "2048", "4096").returncode == 0
    count = "import pynvml; pynvml.nvmlInit(); print(pynvml.nvmlDeviceGetCount())"
    assert command("run", tmp_path, sys.executable, "-c", count).stdout == "3\n"
    refused = command("xid", tmp_path, "3", "79")
    assert (refused.returncode, refused.stderr) == (2, f"error: {tmp_path}/cards has 3 cards, and none with index 3\n")


def test_concurrent_first_uses_compile_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: library().stat().st_ino, range(4)))) == 1


def test_without_a_compiler_the_message_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(build, "compilers", list)
    with pytest.raises(NvmlBuildError, match=r"gpuconform\[ziglang\]"):
        library()
