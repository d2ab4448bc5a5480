"""Where the tests of the schedules run.

Oclgrind builds a program in a tenth of a driver's time, and sees races and bad addresses, so it is the default.
OCLK_TEST_ON_DEVICE runs them on the device instead, and OCLK_TEST_THOROUGH adds cases.
"""

import os
import re

import pytest

LAYOUTS = ["strided", "padded-rows", "blocks", "padded-blocks", "swizzled-blocks"]
GPUS = ["nvidia-sm90", "amd-gfx1030", "intel-xe", "mobile"]
ON_DEVICE = "OCLK_TEST_ON_DEVICE" in os.environ
THOROUGH = "OCLK_TEST_THOROUGH" in os.environ
# Oclgrind miscomputes some optimised code, such as vector tests for NaN.
OCLGRIND = ["oclgrind", "--data-races", "--build-options", "-cl-opt-disable"]


def run_checked(oclk, words, setting, group_limit=None, on_device=ON_DEVICE):
    """Runs a call, which the interpreter must agree with, and returns its outputs by name."""
    prefix, env = [] if on_device else OCLGRIND, {"OCLK_VALIDATE": "1"}
    if group_limit and on_device:
        env["POCL_MAX_WORK_GROUP_SIZE"] = str(group_limit)
    elif group_limit:
        prefix = [*prefix, "--max-wgsize", str(group_limit)]
    try:
        done = oclk("run", *words, "--setting", setting, "--check", "--out", "results", prefix=prefix, env=env)
    except AssertionError as failure:
        if on_device and re.search("f64, which th\\w+ device does not have", str(failure)):
            pytest.skip("the device has no f64")
        if on_device and re.search("tile=|group=", setting) and "allows its kernel" in str(failure):
            pytest.skip("the device's groups are too small for the setting")
        raise
    assert "check passed" in done.stdout + done.stderr
    assert "Kernel:" not in done.stderr, done.stderr[:3000]
    return oclk.load("results")
