"""`record --locks` on programs whose waits are known."""
import pytest

from support.harness import by_name
from support.recorded import Session, losses

WAITS = {"draw_world": 3, "reload_assets": 1, "find_asset": 1, "take_unnamed": 1, "give_up": 1}


def scenarios(judder):
    return judder.build("lock_scenarios.cpp")


def hits(judder, *options):
    rows = by_name(judder.json("stats", "--of", "locks", *options))
    return {name: rows[name]["count"] for name in WAITS if name in rows}


@pytest.mark.concurrent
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
    assert doing in behind["stack"]
    assert "for the lock world_lock" in judder.text("why", "--frame", "20")


def conditions(judder, scenario):
    """The waits by the function that waited and its lock's holder, with their count and their time."""
    judder.record(judder.installation.build_unsanitized("lock_conditions.c"), scenario, flags=["--locks"])
    assert losses(judder) == {}
    rows = judder.json("stats", "--of", "locks", "--by", "holder")["rows"]
    return {(row["name"], row["holder"]): (row["count"], row["self"]) for row in rows if row["self"]}


def test_c11_mutexes(judder):
    waits = conditions(judder, "c11_mutexes")
    assert {key: count for key, (count, _) in waits.items()} == {("by_mtx_lock", "holder"): 1,
                                                                 ("by_mtx_timedlock", "holder"): 1}
    assert judder.json("stats", "--of", "locks", "--lock", "c11_lock")["count"] == 2


@pytest.mark.parametrize("scenario, waiters, count", [
    ("each_relock", ["by_wait", "by_timedwait", "by_clockwait", "by_cnd_wait", "by_cnd_timedwait", "with_robust",
                     "with_shared", "after_timeout"], 1),
    ("broadcast", ["by_wait"], 3), ("after_cancel", ["by_wait"], 1)])
def test_taking_a_mutex_again_after_a_condition(judder, scenario, waiters, count):
    waits = conditions(judder, scenario)
    assert waits.keys() == {(name, "holder") for name in waiters}
    assert all(hits == count and time_ns >= count * 20_000_000 for hits, time_ns in waits.values()), waits


def test_a_relock_leaves_out_the_sleep_before_the_signal(judder):
    result = judder.record(judder.installation.build_unsanitized("lock_conditions.c"), "long_sleep", flags=["--locks"])
    since_signal_ns = int(result.stdout)
    assert 20_000_000 <= by_name(judder.json("stats", "--of", "locks"))["by_wait"]["total"] <= since_signal_ns


def test_a_condition_whose_mutex_is_free_records_nothing(judder):
    assert conditions(judder, "free_mutex") == {}


def test_a_wait_for_a_condition_counts_as_a_release(judder):
    assert conditions(judder, "release_by_waiting").keys() == {("by_lock", "holder")}
    cause = next(cause for cause in judder.json("why", "--frame", "10")["spikes"][0]["causes"] if "lock" in cause)
    assert "hold_then_sleep" in cause["behind"]["released_in"]


def test_conditions_of_the_older_layout_are_left_alone(judder):
    assert conditions(judder, "older_layout") == {}


def test_attaching_is_refused(judder):
    assert "must launch" in judder.run("record", "--locks", "-p", "1", status=2).stderr
