"""What users of release 6768dc8 have still works: their programs, workloads, caches and settings.

That release compiled application.c and recorded the first six lines of workload.jsonl from it. It then tuned the whole
workload and exported cache.json, and its `explain` gave the `printed` and `groups` of settings.json. Never change those
files to make a test pass.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from programs import BUILD, ROOT, Oclk

HERE = Path(__file__).parent
CACHE = json.loads((HERE / "cache.json").read_text())
WORKLOAD = [json.loads(line) for line in (HERE / "workload.jsonl").read_text().splitlines()]
SETTINGS = json.loads((HERE / "settings.json").read_text())
WRITTEN_BY_HAND = [call for call in WORKLOAD if not isinstance(next(iter(call["args"].values())), dict)]


def parts_of(setting):
    """Each part's family and its pairs. The name of a part's step is left out, since the release printed none."""
    parts = (part.partition(":") for part in setting.split(";"))
    return [(head.partition("@")[0], set(pairs.split(",")) - {""}) for head, _, pairs in parts]


def stored_setting(call):
    """Of the first entry whose call starts with these words."""
    return next(entry["setting"] for entry in CACHE["entries"] if f"{entry['call']} ".startswith(f"{call} "))


def explained(oclk, *words):
    """The setting, its origin, and the size of each launch's groups."""
    text = oclk("explain", "--full", *words).stdout
    setting, origin = re.search(r"^setting (\S+) \((\w+)\)", text, re.MULTILINE).groups()
    return parts_of(setting), origin, [int(size) for size in re.findall(r"groups of (\d+)", text)]


def settle(folder):
    """Copies the fixtures there, with the cache made out to this device."""
    oclk = Oclk(folder)
    ours = json.loads(oclk("cache", "export").stdout)
    (folder / "cache.json").write_text(json.dumps({**CACHE, "platform": ours["platform"], "device": ours["device"]}))
    for name in ("kernels.oclk", "workload.jsonl"):
        shutil.copy(HERE / name, folder)
    return oclk


@pytest.fixture
def user(tmp_path, monkeypatch):
    """The command, with the release's cache imported."""
    monkeypatch.setenv("OCLK_CACHE_DIR", str(tmp_path / "cache"))
    oclk = settle(tmp_path)
    oclk("cache", "import", "cache.json")
    return oclk


@pytest.fixture(scope="module")
def application(tmp_path_factory):
    """What it printed when it ran with the release's cache, and the calls that it recorded."""
    folder, library = settle(tmp_path_factory.mktemp("application")).folder, BUILD / "liboclk/install"
    flags = [f"-I{ROOT}/liboclk/include", f"-L{library}", f"-Wl,-rpath,{library}", "-loclk", "-lOpenCL"]
    subprocess.run(["cc", "-std=c11", "-Wall", "-Werror", HERE / "application.c", *flags], cwd=folder, check=True)
    done = subprocess.run(
        ["env", "OCLK_RECORD=calls.jsonl", "./a.out", "cache.json"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout, (folder / "calls.jsonl").read_text().splitlines()


def test_the_program_is_right_and_finds_its_settings(application):
    plans = {name: (origin, parts_of(setting)) for name, origin, setting in map(str.split, application[0].splitlines())}
    assert plans.pop("turned") == ("given", parts_of("map:width=4,tile=16x32;scan:width=2"))
    assert plans == {name: ("tuned", parts_of(stored_setting(name))) for name in ("gemm", "range_histogram", "total")}


def test_what_the_program_records_now_is_tuned_in_place_of_the_releases_entry(user, application):
    """Its strided histogram is a variant of a standard kernel whose text has changed."""
    (line,) = [line for line in application[1] if "N1" in line]
    (user.folder / "calls.jsonl").write_text(line)
    user("tune", "--workload", "calls.jsonl", "--budget", 0.01)
    entries = json.loads(user("cache", "export").stdout)["entries"]
    assert len(entries) == len(CACHE["entries"]) and sum(entry not in CACHE["entries"] for entry in entries) == 1


def test_every_call_of_the_workload_has_its_entry(user):
    """The budget reaches one call. One that lost its entry would go first and add another, or be listed as skipped."""
    assert len(WORKLOAD) == len(CACHE["entries"])
    report = json.loads(user("tune", "--workload", "workload.jsonl", "--budget", 0.01, "--json").stdout)
    assert (len(report["results"]), report["skipped"]) == (1, [])
    assert len(json.loads(user("cache", "export").stdout)["entries"]) == len(WORKLOAD)


@pytest.mark.parametrize("call", WRITTEN_BY_HAND, ids=lambda call: call["kernel"])
def test_a_stored_setting_is_used_and_is_right(user, call):
    words = [call["kernel"], *(f"{name}={value}" for name, value in call["args"].items())]
    assert explained(user, *words)[:2] == (parts_of(stored_setting(call["kernel"].split(":")[-1])), "tuned")
    user("run", *words, "--check")


@pytest.mark.parametrize("case", SETTINGS, ids=lambda case: case["given"])
def test_a_given_setting_keeps_its_effect(user, case):
    words = [*case["call"].split(), "--setting", case["given"]]
    parts, origin, groups = explained(user, *words)
    released = parts_of(case["printed"])
    if ":" in case["given"] and "*" not in case["given"]:
        assert (parts, origin, groups) == (released, "given", case["groups"])
    else:
        # The keys that are left out take their defaults, which may change.
        given = set(re.findall(r"\w+=\w+", case["given"]))
        assert [(family, pairs & given) for family, pairs in parts] == [
            (family, pairs & given) for family, pairs in released
        ]
    user("run", *words, "--check")
