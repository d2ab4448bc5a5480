"""A part of a setting reaches the step that it was made for, and no other."""

import json
import re

import pytest

SAMPLE = """kernel sample(w: f32[B, N], u: f32[B], out p: f32[B, N], out pick: i64[B]) {
    let total[b in B] = sum(abs(w[b, k]) for k in N);  p[b, i] = abs(w[b, i]) / total[b];
    let cdf[b in B, i in N] = sum(p[b, k] for k in i + 1);  pick[b] = sum(i32(cdf[b, i] < u[b]) for i in N); }"""
NOISE = "kernel noise(seed: i32, n: i32, out y: i32[N]) { y[i] = (i + seed) * 1103515245 for i in n; }"


def setting_of(oclk, source, *words):
    """Its parts, and where it came from."""
    said = re.search(r"^setting (\S+) \((\w+)", oclk("explain", oclk.kernel(source), *words).stdout, re.MULTILINE)
    return said[1].split(";"), said[2]


def families(parts):
    return [part.split(":")[0] for part in parts]


@pytest.fixture
def plant(oclk, monkeypatch, tmp_path):
    """Stores a setting as a search of that call would."""
    monkeypatch.setenv("OCLK_CACHE_DIR", str(tmp_path / "cache"))

    def store(source, words, setting, sizes=None):
        oclk("tune", oclk.kernel(source), *words, "--budget", "0.1")
        root = json.loads(oclk("cache", "export").stdout)
        entry = root["entries"][0]
        entry.update(setting=setting, sizes=sizes or entry["sizes"])
        (tmp_path / "planted.json").write_text(json.dumps(root))
        oclk("cache", "clear", "settings")
        oclk("cache", "import", "planted.json")

    return store


def test_parts_go_by_name_in_any_order(oclk):
    call = ["B=8", "N=5000", "--target", "cpu-avx2"]
    parts, _ = setting_of(oclk, SAMPLE, *call)
    assert [part.split("step=")[1] for part in parts] == ["4", "5", "6"]
    assert setting_of(oclk, SAMPLE, *call, "--setting", ";".join(reversed(parts)))[0] == parts
    only_the_scan, _ = setting_of(oclk, SAMPLE, *call, "--setting", "scan:width=2,step=5")
    assert only_the_scan == [parts[0], "scan:width=2,step=5", parts[2]]


@pytest.mark.parametrize(
    "setting, words",
    [
        ("scan:step=9", "has no step=9"),
        ("scan:step=cdf", "has no step=cdf"),
        ("scan:step=5;reduce:", "part 2 names no step"),
        ("scan:step=5;map:step=5", "two parts are for step=5"),
        ("scan:;reduce:", "it has 2 parts, and kernel sample has 3 steps"),
    ],
)
def test_parts_for_no_step_are_refused(oclk, setting, words):
    assert words in oclk("explain", oclk.kernel(SAMPLE), "B=8", "N=5000", "--setting", setting, status=1).stderr


def test_unnamed_parts_skip_steps_that_are_now_cut_differently(oclk):
    source = """kernel k(x: f32[M, N], out a: f32[M, N], out y: f32[M], out z: f32[M, N]) {
        a[i, j] = 2 * x[i, j]; y[r] = sum(a[r, i] / sum(a[k, i] for k in M) for i in N); z[i, j] = y[i] * x[i, j]; }"""
    call = ["M=512", "N=512", "--target", "cpu-avx2"]
    parts, _ = setting_of(oclk, source, *call, "--setting", "map:width=2;general:points=7;map:width=4")
    assert parts[1:3] == setting_of(oclk, source, *call)[0][1:3] and len(parts) == 4
    assert parts[0].startswith("map:width=2,step") and parts[3].startswith("map:width=4,step")


@pytest.mark.parametrize("is_named", [False, True])
def test_a_neighbour_with_other_steps_does_no_harm(oclk, plant, is_named):
    """The stored setting is marked by a key that costs nothing, so the cost model has no reason to refuse it."""
    mark = "coalesce=aligned"
    defaults = [setting_of(oclk, SAMPLE, f"B={rows}", "N=150000")[0] for rows in (1, 6)]
    stored = ";".join(setting_of(oclk, SAMPLE, "B=4", "N=150000", "--setting", mark)[0])
    plant(SAMPLE, ["B=4", "N=100"], stored if is_named else re.sub(r",step=\d+", "", stored), sizes=[4, 150000])
    assert all(mark in part for part in setting_of(oclk, SAMPLE, "B=4", "N=150000")[0])
    assert setting_of(oclk, SAMPLE, "B=1", "N=150000") == (defaults[0], "default")

    borrowed, origin = setting_of(oclk, SAMPLE, "B=6", "N=150000")
    assert origin == "tuned" and families(borrowed) == families(defaults[1])
    for part, default in zip(borrowed, defaults[1], strict=True):
        assert mark in part
        assert re.findall(r"(?:split|points)=\d+", part) == re.findall(r"(?:split|points)=\d+", default)


@pytest.mark.parametrize("sizes", [None, [1000, 42, 1000]], ids=["as stored now", "as version 1.0 stored it"])
def test_a_seed_is_no_size(oclk, plant, sizes):
    plant(NOISE, ["N=1000", "seed=42", "n=1000"], "map:width=2,tile=1x64;map:width=2,tile=1x64", sizes)
    parts, origin = setting_of(oclk, NOISE, "N=1000", "seed=123456", "n=1000")
    assert origin == "tuned" and all("width=2,tile=1x64" in part for part in parts)
    assert setting_of(oclk, NOISE, "N=1000", "seed=42", "n=20")[1] == "default"
