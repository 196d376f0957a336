"""A capture of each format version, as the recorder wrote it, must open whole in every later release."""
import json

import pytest

from support.harness import RELEASED, by_name
from support.recorded import notes


def summary(judder):
    info = judder.json("info")
    return {
        "info": {key: info[key] for key in ("complete", "duration_ns", "frames", "series")},
        "damaged_blocks": info["lost"]["damaged_blocks"],
        "threads": [thread["name"] for thread in info["threads"]],
        "worst": judder.json("frames")["worst"],
        "notes": len(notes(judder)),
        "totals": {series: {name: by_name(judder.json("stats", "--of", series))[name]["total"] for name in names}
                   for series, names in (("zones", ["find_path", "render"]), ("samples", ["find_path"]),
                                         ("waits", ["load_texture"]))},
    }


@pytest.mark.parametrize("version", [1])
def test_the_example_game_reads_as_it_did(judder, version):
    judder.capture.write_bytes((RELEASED / f"version-{version}.judder").read_bytes())
    assert summary(judder) == json.loads((RELEASED / f"version-{version}.json").read_text())


def test_heaps_and_locks_read_as_they_did(judder):
    """The scenarios game and pools of alloc_scenarios.c, then each_kind of lock_scenarios.cpp."""
    judder.capture.write_bytes((RELEASED / "version-1-heaps-and-locks.judder").read_bytes())
    rows = by_name(judder.json("stats", "--of", "allocs"))
    assert [(rows[name]["count"], rows[name]["total"], rows[name]["live"]) for name in ("load_level", "spawn")] == [
        (100, 1000000, 100000), (10, 320, 96)]
    assert judder.json("heap", "--type", "Particle")["leaked"] == {"count": 3, "bytes": 96}
    waits = judder.json("stats", "--of", "locks", "--lock", "world_lock", "--by", "holder", "--name", "draw_world")
    assert [row["holder"] for row in waits["rows"]] == ["holder"] * 3
    assert waits["lost"]["damaged_blocks"] == 0


def test_a_thinned_capture_reads_as_it_did(judder):
    """Scripted, and compacted under a cap: it has totals, scattered stacks, averaged frames and a late save."""
    judder.capture.write_bytes((RELEASED / "version-1-thinned.judder").read_bytes())
    frames, why = judder.json("frames"), judder.json("why")
    assert (frames["count"], frames["worst"], frames["max_ns"]) == (10000, 77, 41_000_000)
    assert [frames["detail"][key] for key in ("detailed_frames", "averaged_frames")] == [2408, 7585]
    assert [(spike["frame"], spike["causes"][0]["zone"]) for spike in why["spikes"]] == [(77, "load")]
    assert by_name(judder.json("stats"))["frame"]["count"] == 10000 and why["lost"]["damaged_blocks"] == 0
    assert by_name(judder.json("stats", "--of", "samples"))["update"]["count"] == 10
    assert by_name(judder.json("stats", "--frames", "9900-9909"))["frame"]["count"] == 10
