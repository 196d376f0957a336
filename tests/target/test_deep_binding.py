"""Plugins that are loaded with RTLD_DEEPBIND are seen like others, and keep the functions that they would have had."""
import pytest

from support.harness import by_name
from support.recorded import losses

SHARED = ("-shared", "-fPIC")
ALLOCATED = {"by_malloc": (1, 1001), "by_calloc": (1, 1002), "by_realloc": (2, 1003), "by_posix_memalign": (1, 1005),
             "by_pointer": (1, 1006), "in_dependency": (1, 2001), "in_constructor": (1, 2003)}
LEAKED = {name: ALLOCATED[name] for name in ("by_malloc", "by_pointer", "in_dependency", "in_constructor")}
JEMALLOC = ("-Wl,--no-as-needed", "-l:libjemalloc.so.2")
both_bindings = pytest.mark.parametrize("binding", ["now", "lazy"])


def build(judder, source, *flags):
    return judder.build(source, *flags, packages=())


def plugin(judder, *flags):
    return build(judder, "deep_plugin.c", *SHARED, *flags, build(judder, "deep_plugin.c", *SHARED, "-DIN_DEPENDENCY"))


def own(judder, names, of="allocs"):
    rows = by_name(judder.json("stats", "--of", of))
    return {name: (rows[name]["count"], rows[name]["self"]) for name in names if name in rows}


@both_bindings
@pytest.mark.parametrize("host_flags, plugin_flags", [
    ((), ()), ((), ("-fno-plt", "-Wl,-z,relro,-z,now")), (JEMALLOC, ()), (JEMALLOC, JEMALLOC)],
    ids=["plain", "protected", "jemalloc in the host", "jemalloc in both"])
def test_allocations_are_exact_and_keep_their_allocator(judder, binding, host_flags, plugin_flags):
    command = build(judder, "deep_host.c", *host_flags), binding, 1, "allocate", plugin(judder, *plugin_flags)
    assert judder.record(*command, flags=["--alloc"]).stdout == judder.execute(*command).stdout
    assert own(judder, ALLOCATED) == ALLOCATED
    assert own(judder, ALLOCATED, of="leaks") == LEAKED
    assert losses(judder) == {}


@both_bindings
def test_a_block_of_the_host_that_the_plugin_frees_is_no_leak(judder, binding):
    judder.record(build(judder, "deep_host.c"), binding, 3, "free_the_hosts", plugin(judder), flags=["--alloc"])
    assert own(judder, ["by_host"]) == {"by_host": (3, 6006)}
    assert own(judder, ["by_host"], of="leaks") == {}


@both_bindings
@pytest.mark.parametrize("flags", [(), ("-DOWN_OPERATORS",)])
def test_operators_through_many_reloads(judder, binding, flags):
    operators = build(judder, "deep_operators.cpp", *SHARED, *flags)
    judder.record(build(judder, "deep_host.c"), binding, 150, "by_new", operators, flags=["--alloc", "--lossless"])
    assert own(judder, ["by_new"]) == {"by_new": (300, 300 * 3001)}
    assert own(judder, ["by_new"], of="leaks") == {"by_new": (150, 150 * 3001)}


@both_bindings
def test_locks_and_calls(judder, binding):
    judder.record(build(judder, "deep_host.c"), binding, 1, "contend", plugin(judder, "-finstrument-functions"),
                  flags=["--locks", "--calls"])
    assert by_name(judder.json("stats", "--of", "locks"))["wait_in_plugin"]["count"] == 1
    assert by_name(judder.json("stats", "--of", "zones"))["wait_in_plugin"]["count"] == 1


def test_the_plugins_threads_are_sampled(either_way):
    judder = either_way
    judder.record(build(judder, "deep_host.c"), "lazy", 1, "compute", plugin(judder))
    assert "compute_in_thread" in by_name(judder.json("stats", "--of", "samples"))


@both_bindings
def test_present_calls_mark_frames(judder, binding):
    graphics = "-Wl,--no-as-needed", build(judder, "present_library.c", *SHARED)
    judder.record(build(judder, "deep_host.c"), binding, 2, "present", plugin(judder, *graphics))
    assert [loop["marks"] for loop in judder.json("info")["loops"]] == [10]
