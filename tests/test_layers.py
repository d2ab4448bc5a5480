"""The check of the layers, on a tree of its own."""

from layers import violations


def test_only_includes_that_run_down_are_allowed(tmp_path):
    files = {
        "liboclk/lower/fine.c": '#include "lower/fine.h"\n#include "ir/step/step.h"\n#include <string.h>\n',
        "liboclk/ir/value/up.c": '#include "front/front.h"\n',
        "liboclk/emit/sideways.c": '#include "passes/passes.h"\n',
        "liboclk/stray/file.c": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert list(violations(tmp_path)) == [
        "liboclk/emit/sideways.c: liboclk/emit may not include passes/passes.h",
        "liboclk/ir/value/up.c: liboclk/ir/value may not include front/front.h",
        "liboclk/stray/file.c: its folder is in no layer",
    ]
