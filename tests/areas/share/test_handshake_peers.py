"""Other people's device plugins, unmodified. Each test is skipped unless a variable names the binary."""

import json
import os

import pytest

# NVIDIA's plugin has no handshake, so only what it says about its cards is judged.
NVIDIA = """
name = "nvidia"

[share]
dialect = "volcano"
features = ["health"]
memory = false
override.resources.cards = "nvidia.com/gpu"
override.inventory.count = "nvidia.com/gpu"

[[process]]
role = "device-plugin"
command = ["${NVIDIA_DEVICE_PLUGIN}", "--device-discovery-strategy=nvml"]
"""


def needs(variable):
    return pytest.mark.skipif(variable not in os.environ, reason=f"{variable} does not name a binary")


def verdicts(folder):
    results = json.loads((folder / "gpuconform-report/report.json").read_text())["results"]
    return {each["requirement"]: each["verdict"] for each in results}


@needs("NVIDIA_DEVICE_PLUGIN")
def test_nvidias_plugin_advertises_the_fake_cards_and_sees_their_xids(cli, tmp_path):
    ids = ["HAND-01", "HAND-02", "HAND-22", "HAND-23", "HAND-24"]
    (tmp_path / "nvidia.toml").write_text(NVIDIA)
    cli("run", "nvidia.toml", "--only", ",".join(ids), "-n", 0)
    assert verdicts(tmp_path) == dict.fromkeys(ids, "passed")


@needs("ALIYUN_DEVICE_PLUGIN")
def test_aliyuns_plugin_does_the_plain_handshake_and_has_its_known_defects(cli, tmp_path):
    expected = {f"HAND-0{n}": "passed" for n in range(1, 6)} | {f"HAND-{n:02}": "failed" for n in (8, 11, 17, 19)}
    assert cli("run", "aliyun-plugin", "--only", ",".join(expected), "-n", 0).returncode == 1
    assert verdicts(tmp_path) == expected
