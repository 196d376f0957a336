"""`record --locks` on programs whose waits are known."""
import pytest

from harness import by_name
from recorded import Session, losses

WAITS = {"draw_world": 3, "reload_assets": 1, "find_asset": 1, "take_unnamed": 1, "give_up": 1}


def scenarios(judder):
    return judder.build("lock_scenarios.cpp")


def hits(judder, *options):
    rows = by_name(judder.json("stats", "--of", "locks", *options))
    return {name: rows[name]["count"] for name in WAITS if name in rows}


def test_each_wait_has_its_stack_lock_and_holder(either_way):
    judder = either_way
    judder.record(scenarios(judder), "each_kind", flags=["--locks"])
    assert hits(judder) == WAITS
    assert hits(judder, "--lock", "world_lock") == {"draw_world": 3}
    assert hits(judder, "--lock", "asset_lock") == {"reload_assets": 1, "find_asset": 1}
    assert hits(judder, "--lock", "settings+0x8") == {"give_up": 1}
    rows = judder.json("stats", "--of", "locks", "--by", "holder", "--name", "main")["rows"]
    # The holder of the wait that times out reports no release, and may be too brief for polling to see.
    assert [row["count"] for row in rows] == [1] * 7
    assert [row["holder"] for row in rows].count("holder") >= (6 if judder.wrapper else 7)
    assert {row["name"] for row in judder.json("stats", "--of", "locks")["rows"] if row["self"]} == WAITS.keys()
    assert by_name(judder.json("stats", "--of", "locks"))["give_up"]["total"] >= 4_900_000
    assert losses(judder) == {}


def test_uncontended_locks_record_nothing_and_keep_their_results(judder):
    judder.record(scenarios(judder), "uncontended", flags=["--locks"])
    assert judder.json("stats", "--of", "locks")["count"] == 0


def test_a_wait_that_never_ends_is_there(judder):
    session = Session(judder, scenarios(judder), "stuck", flags=["--locks"])
    session.reach("stuck")
    session.finish()
    assert hits(judder, "--lock", "world_lock") == {"draw_world": 1}


@pytest.mark.parametrize("flags, doing", [([], "rebuild_index"), (["--no-sample"], "save_slowly")])
def test_why_names_lock_and_holder(judder, flags, doing):
    judder.record(scenarios(judder), "frames", flags=["--locks", *flags])
    cause = next(cause for cause in judder.json("why", "--frame", "20")["spikes"][0]["causes"] if "lock" in cause)
    behind = cause["behind"]
    assert (cause["kind"], cause["lock"]) == ("lock", "world_lock") and "draw_world" in cause["stack"]
    assert (behind["thread"], behind["inferred"]) == ("holder", False) and "save_slowly" in behind["released_in"]
    assert doing in behind["stack"] or behind["kind"] == "preempted"
    assert "for the lock world_lock" in judder.text("why", "--frame", "20")


def test_attaching_is_refused(judder):
    assert "must launch" in judder.run("record", "--locks", "-p", "1", status=2).stderr
