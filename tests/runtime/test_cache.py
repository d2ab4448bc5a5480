"""The setting cache as a file, and `oclk cache`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from programs import BUILD
from test_tune import BRIEF, TWICE, cache, entries, fault, start

__all__ = ["cache"]

FORMAT_1 = Path(__file__).with_name("format-1.json")


def cache_file(oclk):
    path = Path(oclk("cache", "path").stdout.strip())
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def for_this_device(oclk):
    ours = json.loads(oclk("cache", "export").stdout)
    return {**json.loads(FORMAT_1.read_text()), "platform": ours["platform"], "device": ours["device"]}


def choice(oclk, *words):
    done = oclk("bench", *(words or (oclk.kernel(TWICE), "N=1000")), "--json")
    result = json.loads(done.stdout)
    return result["origin"], result["setting"], done.stderr


def entry(kernel, **fields):
    return {"kernel": f"{kernel:016x}", "strides": "1", "sizes": [100], "setting": "map:", **fields}


def write(oclk, name, root, items):
    (oclk.folder / name).write_text(json.dumps({**root, "entries": items}))
    return name


def test_a_file_of_format_1_is_still_used(oclk):
    """format-1.json is as the first release wrote it. Never change it to make this pass."""
    root = for_this_device(oclk)
    cache_file(oclk).write_text(json.dumps(root))
    assert choice(oclk) == ("tuned", root["entries"][0]["setting"], "")
    assert choice(oclk, "gemm", "M=64", "N=64", "K=64", "b.order=F") == ("tuned", root["entries"][1]["setting"], "")


def test_a_hand_edited_file_reads_as_a_clean_one(oclk):
    root = for_this_device(oclk)
    root = json.loads(json.dumps(root), parse_int=float)
    edited = "\ufeff\n" + json.dumps(root, indent="\t", sort_keys=True, separators=(" ,", " : ")) + "\n\n"
    cache_file(oclk).write_bytes(edited.replace("\n", "\r\n").encode())
    assert choice(oclk) == ("tuned", root["entries"][0]["setting"], "")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "", ".json:1:"),
        (lambda text: "\n".join(text.splitlines()[:7]), ".json:7:"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "from a newer oclk"),
        (lambda text: text.replace('"device": "', '"device": "other '), "another device"),
        (lambda text: text.replace('"entries"', '"entrids"'), '"entries"'),
    ],
)
def test_an_unusable_file_is_reported_and_a_copy_kept(oclk, damage, words):
    path = cache_file(oclk)
    damaged = damage(json.dumps(for_this_device(oclk), indent=1))
    path.write_text(damaged)
    assert words in oclk("run", oclk.kernel(TWICE), "N=1000", "--check").stderr
    assert words in oclk("cache", "list", status=1).stderr
    assert f"{path}.kept-1" in oclk("tune", "kernel.oclk", "N=1000", *BRIEF).stderr
    assert Path(f"{path}.kept-1").read_text() == damaged
    assert len(entries(oclk)) == 1


def test_what_is_not_understood_survives_a_rewrite(oclk):
    root = {**for_this_device(oclk), "later": {"a": [1.5, None]}}
    root["entries"][0]["joules"] = 3
    strangers = [{"kind": "fusion", **entry(5)}, {"kernel": 7}, "text"]
    root["entries"] += strangers
    cache_file(oclk).write_text(json.dumps(root))
    oclk("tune", oclk.kernel(TWICE), "N=1000", *BRIEF)
    after = json.loads(cache_file(oclk).read_text())
    assert after["later"] == root["later"]
    assert after["entries"][0]["joules"] == 3
    assert after["entries"][0]["time"] != root["entries"][0]["time"]
    assert after["entries"][1:] == root["entries"][1:]
    assert oclk("cache", "list").stderr.count("not one that this version understands") == len(strangers)


def test_import_keeps_the_later_entry_and_reads_all_files_first(oclk):
    root = for_this_device(oclk)
    oclk("cache", "import", write(oclk, "a", root, [entry(1, time=5), entry(2, time=5), "odd"]))
    newer = entry(1, time=6, sizes=[101], setting="new:")
    write(oclk, "b", root, [newer, entry(2, time=4, setting="old:"), entry(3), "odd"])
    assert "absent" in oclk("cache", "import", "b", "absent", status=1).stderr
    assert "1 added, 1 replaced and 2 passed over" in oclk("cache", "import", "b").stdout
    assert entries(oclk) == [newer, entry(2, time=5), "odd", entry(3)]


def test_a_devices_name_never_becomes_a_path(oclk, cache):
    oclk("cache", "import", write(oclk, "a", {**for_this_device(oclk), "device": "../../x"}, [entry(1)]))
    assert [path.parent for path in oclk.folder.rglob("*.json")] == [cache / "settings"]
    assert entries(oclk) == []


@pytest.mark.parametrize("trouble", ["none", "no-locks"])
def test_many_writers_lose_nothing(oclk, trouble):
    root = for_this_device(oclk)
    shards = [[write(oclk, f"{k}-{j}", root, [entry(100 * k + j)]) for j in range(20)] for k in range(8)]
    processes = [
        start(oclk, "cache", "import", *names, env=fault(trouble), stdout=subprocess.DEVNULL) for names in shards
    ]
    assert [process.wait() for process in processes] == [0] * 8
    assert len(entries(oclk)) == 160


def test_a_kill_at_any_step_leaves_the_old_file_or_the_new(oclk):
    root = for_this_device(oclk)
    path = cache_file(oclk)
    write(oclk, "new", root, [entry(2)])
    outcomes = []
    while not outcomes or outcomes[-1][0] != 0:
        path.write_text(json.dumps({**root, "entries": [entry(1)]}))
        status = start(oclk, "cache", "import", "new", env=fault(f"kill-{len(outcomes) + 1}")).wait()
        outcomes.append((status, len(json.loads(path.read_text())["entries"])))
    # After the rename comes one more step: the folder's sync.
    assert outcomes == [(-9, 1)] * 4 + [(-9, 2)] * 2 + [(0, 2)]
    assert not list(path.parent.glob("*.tmp"))


def test_tuning_needs_no_locks_and_outlives_a_killed_writer(oclk):
    marker = Path(f"{cache_file(oclk)}.lock.held")
    marker.touch()
    os.utime(marker, (0, marker.stat().st_mtime - 60))
    oclk("tune", oclk.kernel(TWICE), "N=1000", *BRIEF, env=fault("no-locks"))
    assert len(entries(oclk)) == 1
    assert not marker.exists()


@pytest.mark.parametrize(
    ("variable", "folders", "mode"),
    [
        ("HOME", ".cache/oclk/settings", 0o700),
        ("XDG_CACHE_HOME", "oclk/settings", 0o700),
        ("OCLK_CACHE_DIR", "settings", 0o755),
    ],
)
def test_only_the_users_own_cache_is_private(oclk, variable, folders, mode):
    name = write(oclk, "a", for_this_device(oclk), [entry(1)])
    top = oclk.folder / "top"
    oclk("cache", "import", name, env={"OCLK_CACHE_DIR": "", "XDG_CACHE_HOME": "", variable: str(top)}, umask=0o022)
    assert (top / folders).is_dir()
    assert {path.stat().st_mode & 0o777 for path in [top, *top.rglob("*")] if path.is_dir()} == {mode}


def test_list_and_clear(oclk, cache):
    oclk("cache", "import", write(oclk, "a", for_this_device(oclk), [entry(1, call="mine N=100")]))
    oclk("run", oclk.kernel(TWICE), "N=1000")
    listing = oclk("cache", "list").stdout
    assert "mine N=100" in listing
    assert "programs  1 of" in listing
    oclk("cache", "clear", "programs")
    assert (len(entries(oclk)), list((cache / "binaries").iterdir())) == (1, [])
    oclk("cache", "clear")
    assert entries(oclk) == []
    oclk("cache", "clear", "everything", status=2)
    oclk("cache", status=2)


def test_a_decimal_comma_changes_nothing(tmp_path, monkeypatch):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    monkeypatch.setenv("LC_ALL", "de_DE")
    subprocess.run([BUILD / "tests/runtime/test_settings", "comma"], check=True)
