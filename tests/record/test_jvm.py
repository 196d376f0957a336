"""`record --jvm`, on the planted answers of programs/java/Scenarios.java."""
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.harness import PROGRAMS, TIMEOUT_S, by_name, wait_until
from support.recorded import losses, wait_for_report
from support.viewer import view

# The variable runs these tests on another JDK.
JDK = Path(os.environ.get("JUDDER_JDK") or Path(shutil.which("javac")).resolve().parents[1])
SOURCE = PROGRAMS / "java" / "Scenarios.java"
OWN = "planted.Scenarios."
WORKER = "a worker with a long name"
MS = 1_000_000
TICK_NS = round(time.clock_getres(6) * 1e9)  # of CLOCK_MONOTONIC_COARSE


@pytest.fixture(scope="session")
def classes(installation):
    folder = installation.root / "classes"
    subprocess.run([JDK / "bin" / "javac", "-J-XX:TieredStopAtLevel=1", "-d", folder, SOURCE], check=True)
    return folder


@pytest.fixture
def java(classes):
    return lambda scenario, *options: [JDK / "bin" / "java", *options, "-cp", classes, "planted.Scenarios", scenario]


def stacks(judder, series):
    """Maps each thread to the weights of its stacks."""
    threads = {}
    for row in judder.json("stats", "--of", series, "--view", "tree", "--by", "thread")["rows"]:
        if row["self"]:
            threads.setdefault(row["thread"], Counter())[tuple(row["path"])] += row["self"]
    return threads


def heaviest(weights):
    """Waits for a processor are the machine's doing, and so are the ticks that a thread misses by them."""
    return next(path for path, _ in weights.most_common() if path[-1] not in ("[preempted]", "[between ticks]"))


def weight_under(weights, name):
    return sum(weight for path, weight in weights.items() if name in path)


def line_of(text):
    return 1 + next(at for at, line in enumerate(SOURCE.read_text().splitlines()) if text in line)


def test_cpu_time_is_counted_once_under_its_methods(either_way, java):
    judder = either_way
    result = judder.record(*java("cpu"), flags=["--jvm"])
    assert all(line.startswith("judder: warning: perf events are denied") for line in result.stderr.splitlines())
    threads = stacks(judder, "samples")
    worker = threads[WORKER]
    assert heaviest(worker)[0] == "java.lang.Thread.run"
    assert heaviest(worker)[-3:] == (OWN + "shares", OWN + "large", OWN + "spin")
    large, medium, small = (weight_under(worker, OWN + name) for name in ("large", "medium", "small"))
    assert large > medium > small > 0
    assert 0.7 < worker.total() / int(result.stdout) < 1.3

    assert heaviest(threads["deep"])[:2] == ("[cut]", OWN + "recurse") and len(heaviest(threads["deep"])) == 1024
    assert heaviest(threads["kernel"])[-1] == "[kernel]" and OWN + "readNoise" in heaviest(threads["kernel"])
    assert weight_under(threads["unloader"], "planted.Scenarios$Plugin.run")
    assert weight_under(threads["caller"], OWN + "callSmallMethods") > 0.7 * threads["caller"].total()
    assert weight_under(threads["intrinsics"], "[intrinsic]")
    assert weight_under(threads["intrinsics"], OWN + "callIntrinsics") > 0.7 * threads["intrinsics"].total()
    assert any(weight_under(weights, "CompileBroker::compiler_thread_loop") for weights in threads.values())

    info = judder.json("info")
    names = {thread["name"] for thread in info["threads"]}
    assert {"main", "renamed \N{GRINNING FACE}", "VM Thread"} <= names and not any("judder" in name for name in names)
    reasons = {path[1] for weights in threads.values() for path in weights
               if path[0] == "[no stack]" and path[1:] not in [(), ("[kernel]",), ("[page fault]",)]}
    assert all(reason in info["no_stack"] for reason in reasons)
    assert losses(judder) == {}

    spin = by_name(judder.json("stats", "--of", "samples"))[OWN + "spin"]
    assert spin["file"] == "planted/Scenarios.java"
    assert line_of("static void spin") < spin["line"] < line_of("static void large")
    judder.run("convert", judder.capture, "-o", "flame.svg")
    picture = (judder.folder / "flame.svg").read_text()
    assert f"<title>{OWN}large (" in picture and not re.search(r"<text [^>]*>planted[^<]*…", picture)


@pytest.fixture
def with_library(installation, java):
    library = installation.build_unsanitized("jvm_library.c", f"-I{JDK}/include", f"-I{JDK}/include/linux", "-shared",
                                             "-fPIC")
    return lambda scenario: java(scenario, f"-Dlibrary={library}")


def period_in(judder, method):
    row = by_name(judder.json("stats", "--of", "samples"))[OWN + method]
    return row["total"] / row["count"]


def test_signals_stay_the_programs_own(either_way, with_library):
    """Changing the group needs glibc's handler of the timers' signal, in every thread."""
    assert either_way.record(*with_library("handleUrgentFirst"), flags=["--jvm"]).stdout == "true 0\n"
    assert period_in(either_way, "afterwards") >= TICK_NS * 0.99


@pytest.mark.skipif(TICK_NS <= MS, reason="ticks alone give the full rate")
def test_frames_raise_the_rate_until_the_program_takes_the_signal(judder, with_library):
    result = judder.record(*with_library("handleUrgentLate"), flags=["--jvm"])
    assert result.stdout == "0\n" and "the program uses SIGURG" in result.stderr
    assert period_in(judder, "loadLevel") == max(4 * MS, TICK_NS)
    assert period_in(judder, "shares") == MS
    assert period_in(judder, "afterwards") == TICK_NS


def test_a_small_signal_stack_is_not_overrun(either_way, with_library):
    assert either_way.record(*with_library("smallSignalStack"), flags=["--jvm"]).stdout == "true\n"
    assert weight_under(stacks(either_way, "samples")["main"], OWN + "afterwards")


def test_threads_that_live_for_less_than_a_tick_keep_their_time(judder, java):
    cpu_ns = int(judder.record(*java("shortThreads"), flags=["--jvm"]).stdout)
    rows = judder.json("stats", "--of", "samples", "--by", "thread")["rows"]
    counted = sum(row["self"] for row in rows if row["thread"].startswith("short"))
    assert 0.7 < counted / cpu_ns < 1.6


def test_waits_have_java_stacks_and_states(either_way, java):
    judder = either_way
    assert judder.record(*java("states"), flags=["--jvm", "--locks"], status=3).stdout == ""
    waits = {thread: heaviest(weights) for thread, weights in stacks(judder, "waits").items()
             if thread in ("blocked", "parked", "idler", "sleeper", "reader", "selector")}
    assert waits["blocked"][-2:] == (OWN + "enterMonitor", "[BLOCKED]")
    assert waits["parked"][-1] == waits["idler"][-1] == "[WAITING]" and OWN + "takeLock" in waits["parked"]
    assert waits["sleeper"][-1] == "[TIMED_WAITING]" and "java.lang.Thread.sleep" in waits["sleeper"]
    is_jdk_11 = judder.execute(JDK / "bin" / "java", "--version").stdout.split()[1].startswith("11")
    assert waits["reader"][-1] == ("[recvfrom]" if is_jdk_11 else "[read]") and OWN + "readSocket" in waits["reader"]
    assert waits["selector"][-2] == "sun.nio.ch.EPoll.wait" and waits["selector"][-1].startswith("[epoll_")

    locks = {(row["lock"], row["name"]): row for row in judder.json("stats", "--of", "locks", "--by", "lock")["rows"]
             if row["self"]}
    for key in [("planted.Scenarios$Ledger", OWN + "enterMonitor"),
                ("java.util.concurrent.locks.ReentrantLock", OWN + "takeLock")]:
        assert locks[key]["count"] == 1 and locks[key]["self"] >= 290 * MS
    assert locks["planted.Scenarios$Mailbox", OWN + "retakeMonitor"]["self"] >= 200 * MS
    assert ("java.util.concurrent.CountDownLatch", OWN + "main") in locks
    assert not any("Queue" in lock for lock, _ in locks)


@pytest.mark.parametrize("state, wanted", [("BLOCKED", {"blocked"}), ("WAITING", {"parked", "idler"}),
                                           ("TIMED_WAITING", {"sleeper"})])
def test_javas_own_states_select_waits(judder, java, state, wanted):
    judder.record(*java("states"), flags=["--jvm", "--state", state], status=3)
    assert [series["name"] for series in judder.json("info")["series"]] == ["waits"]
    waits = stacks(judder, "waits")
    assert {path[-1] for weights in waits.values() for path in weights} == {f"[{state}]"}
    planted = {"blocked", "parked", "idler", "sleeper", "reader", "selector"}
    assert {thread for thread in planted & set(waits) if waits[thread].total() > 250 * MS} == wanted


def test_a_runnable_thread_in_a_read_is_not_running(judder, java):
    judder.record(*java("states"), flags=["--jvm", "--state", "running"], status=3)
    assert "waits" not in [series["name"] for series in judder.json("info")["series"]]
    threads = stacks(judder, "samples")
    assert weight_under(threads["main"], OWN + "spin")
    assert weight_under(threads.get("selector", {}), "sun.nio.ch.EPoll.wait") < 20 * MS
    assert weight_under(threads.get("reader", {}), "sun.nio.ch.SocketDispatcher.read0") < 20 * MS


def test_objects_are_estimated_by_class_and_stack(judder, java):
    judder.record(*java("allocate"), flags=["--jvm", "--alloc-interval", "64K"])
    rows = {(row["type"], row["name"]): row for row in judder.json("stats", "--of", "allocs", "--by", "type")["rows"]}
    crumbs, arrays = rows["planted.Scenarios$Crumb", OWN + "dropCrumbs"], rows["long[]", OWN + "keepArrays"]
    assert crumbs["count"] == pytest.approx(4_000_000, rel=0.15) and crumbs["live"] < 200_000
    assert crumbs["total"] == pytest.approx(32 * crumbs["count"], rel=0.001)
    assert arrays["count"] == pytest.approx(1000, rel=0.15) and arrays["total"] == pytest.approx(65_536_000, rel=0.15)
    assert (arrays["live"], arrays["live_count"]) == (arrays["total"], arrays["count"])
    assert {"dropper", "keeper"} <= set(stacks(judder, "allocs"))
    heap = judder.text("heap")
    assert f"{OWN}keepArrays (Scenarios.java:{line_of('kept.add')})" in heap and "never count as leaked" in heap


def test_why_names_methods_and_collections(judder, java):
    judder.record(*java("frames"), flags=["--jvm", "--frame-on", OWN + "tick"])
    assert judder.json("frames")["count"] == 50
    assert period_in(judder, "loadLevel") == MS and judder.json("info")["frames_hz"] == 1000
    causes = {frame: [(cause["kind"], cause["name"])
                      for cause in judder.json("why", "--frame", frame)["spikes"][0]["causes"]]
              for frame in (10, 25, 40, 45)}
    assert ("cpu", OWN + "loadLevel") in causes[10]
    assert ("gc", "garbage collection") in causes[25]
    assert ("blocked", OWN + "waitForDisk") in causes[40]
    assert "lock" in dict(causes[45])
    assert judder.json("stats")["of"] == "samples"
    assert [track["name"] for track in judder.json("info")["tracks"] if track["kind"] != "unseen"] == ["GC"]

    viewer = view(judder)
    assert {"GC", "main"} <= {track["name"] for track in viewer.get("timeline", frames=25)["tracks"]}
    assert OWN + "loadLevel" in [label["name"] for label in viewer.get("timeline", frames=10)["labels"]]
    viewer.close()

    judder.run("convert", judder.capture, "--frames", "0-9", "-o", "calm.judder")
    diff = json.loads(judder.run("diff", "calm.judder", judder.capture, "--format", "json").stdout)
    assert by_name(diff)[OWN + "loadLevel"]["old"] == 0 < by_name(diff)[OWN + "loadLevel"]["new"]


@pytest.mark.parametrize("option, frames", [("--frame-on", 19), ("--frame-call", 20)])
def test_a_method_that_starts_with_a_loop_marks_each_call_once(judder, java, option, frames):
    judder.record(*java("drainOften"), flags=["--jvm", "--no-sample", option, "Scenarios.drain(I)"])
    assert judder.json("frames")["count"] == frames
    assert "no collection happened" in judder.text("check", "--budget", "garbage collection: max call<=10ms")


@pytest.mark.parametrize("option", ["--frame-on", "--frame-call"])
def test_a_companions_method_is_found_under_its_class(judder, java, option):
    judder.record(*java("stepOften"), flags=["--jvm", "--no-sample", option, "Single.step"])
    assert sum(loop["marks"] for loop in judder.json("info")["loops"]) == 20


@pytest.mark.parametrize("scenario, options, names", [
    ("outrunCollector", ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC", "-Xmx80m"], {OWN + "fillHeap"}),
    ("delaySafepoint", ["-XX:+UseSerialGC", "-Xbatch", "-XX:-TieredCompilation"],
     {"garbage collection", OWN + "delaySafepoint"})])
def test_stalls_outside_pauses_are_the_collectors(judder, java, scenario, options, names):
    judder.record(*java(scenario, *options), flags=["--jvm", "--frame-on", "Single.step"])
    spike = judder.json("why", "--frame", 10)["spikes"][0]
    assert names & {cause["name"] for cause in spike["causes"] if cause["kind"] == "gc"}
    assert not any(cause["name"] == "[jit]" for cause in spike["causes"])


def test_a_call_that_deadlocks_is_a_hang_and_one_that_an_exception_left_is_not(judder, java):
    recorder = judder.start(judder.program, "record", "-o", judder.capture, "--jvm", "--locks", "--keep-slow", "100ms",
                            "--frame-call", "Scenarios.serve", "--", *java("serveUntilDeadlock"))
    wait_for_report(judder, "why", lambda why: why.get("hang", {}).get("duration_ns", 0) > 1500 * MS)
    os.kill(judder.json("info")["threads"][0]["pid"], signal.SIGKILL)
    assert recorder.wait(TIMEOUT_S) == -signal.SIGKILL
    hang, frames = judder.json("why")["hang"], judder.json("frames")
    cause = hang["causes"][0]
    assert (cause["thread"], cause["kind"], cause["behind"]["thread"]) == ("main", "lock", "other side")
    assert hang["stuck"] and frames["count"] >= 21 and frames["max_ns"] >= 590 * MS

    judder.run("convert", judder.capture, "-o", "trace.json")
    for capture in judder.capture, "trace.json":
        assert "never ended" in judder.run("check", capture, "--budget", "max<=1400ms", status=1).stdout
    assert "no collection happened" in judder.run("check", judder.capture, "--budget",
                                                  "garbage collection: max call<=10ms", status=None).stdout


def test_every_jvm_that_a_launch_starts_gets_the_agent(judder, java, classes):
    server = JDK / "lib" / "server"
    host = judder.build("embedded_jvm.c", f"-I{JDK}/include", f"-I{JDK}/include/linux", f"-L{server}", "-ljvm",
                        f"-Wl,-rpath,{server}", packages=())
    script = f'"$@"; {host} -Djava.class.path={classes} brief'
    result = judder.record("sh", "-c", script, "sh", *java("brief", "-Xcheck:jni"),
                           flags=["--jvm", "--locks", "--alloc"])
    assert (result.stdout, result.stderr) == ("", "")
    roots = {path[0] for path in stacks(judder, "samples")["main"] if OWN + "large" in path}
    assert roots == {OWN + "main", OWN + "brief"}


def test_mistakes_are_explained(judder, java):
    assert "add --jvm" in judder.record(*java("brief"), flags=["--no-sample"]).stderr
    assert "no JVM loaded the agent" in judder.record("true", flags=["--jvm"]).stderr
    assert "need --jvm" in judder.record("true", flags=["--state", "WAITING"], status=2).stderr
    assert "pkg.Class.method" in judder.record("true", flags=["--jvm", "--frame-on", "tick"], status=2).stderr
    missing = judder.record(*java("brief"), flags=["--jvm", "--frame-on", OWN + "tock"], status=2)
    assert f"no JVM has loaded a method '{OWN}tock'" in missing.stderr
    unused = judder.record(*java("brief"), flags=["--jvm", "--no-sample", "--frame-on", OWN + "tick"])
    assert f"{OWN}tick was never called" in unused.stderr
    native = judder.record(*java("brief"), flags=["--jvm", "--no-sample", "--frame-on", "System.nanoTime"], status=2)
    assert "is native" in native.stderr and "never called" not in native.stderr
    debugger = "-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=127.0.0.1:0"
    debugged = judder.record(*java("brief", debugger), flags=["--jvm", "--frame-on", OWN + "large"], status=2)
    assert "record without the debugger" in debugged.stderr

    sleeper = judder.start("sleep", "1000")
    assert "is not a JVM" in attach(judder, sleeper, status=2).stderr
    assert "a running JVM grants none" in attach(judder, sleeper, "--frame-on", OWN + "tick", status=2).stderr
    assert sleeper.poll() is None
    if os.geteuid() == 0:
        assert "belongs to another user" in judder.run("record", "--jvm", "-p", os.getpid(), status=2).stderr

    bare = shutil.copytree(judder.installation.prefix, judder.folder / "bare", symlinks=True,
                           ignore=shutil.ignore_patterns("libjudder-jvm.so", "*.a", "libjudder-kit*"))
    refusal = judder.execute(bare / "bin" / "judder", "record", "--jvm", "--", "true", status=2)
    assert "built without JDK headers" in refusal.stderr
    hint = judder.execute(bare / "bin" / "judder", "record", "--no-sample", "--", *java("brief")).stderr
    assert "built without JDK headers" in hint and "add --jvm" not in hint


def start_busy(judder, command):
    jvm = judder.start(*command, stdin=subprocess.PIPE)
    assert jvm.stdout.readline() == "ready\n"
    return jvm


def attach(judder, process, *flags, **options):
    return judder.run("record", "-o", judder.capture, "--jvm", "-p", process.pid, *flags, **options)


def attach_until(judder, pid, series, *flags):
    """Returns the recorder once each series has a method of the program."""
    judder.capture.unlink(missing_ok=True)
    recorder = judder.start(judder.program, "record", "-o", judder.capture, "--jvm", "-p", pid, *flags)
    wait_for_report(judder, "info", lambda info: True)
    for name in series:
        command = ["stats", judder.capture, "--of", name, "--format", "json"]
        wait_until(lambda: OWN in judder.run(*command, status=None).stdout, name)
    return recorder


def stop(recorder):
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(TIMEOUT_S) == 0


def assert_unharmed(jvm):
    """A needless SIGQUIT would leave a thread dump."""
    assert jvm.communicate("\n", timeout=TIMEOUT_S)[0] == "done\n" and jvm.returncode == 0


def has_agent_thread(pid):
    return "judder" in subprocess.run(f"cat /proc/{pid}/task/*/comm", shell=True, capture_output=True, text=True).stdout


def test_attaching_again_and_again_leaves_the_jvm_as_it_was(either_way, java):
    judder = either_way
    jvm = start_busy(judder, java("busy"))
    first = attach_until(judder, jvm.pid, ["samples"])
    second = judder.run("record", "-o", "second.judder", "--jvm", "-p", jvm.pid, status=2)
    assert "another recorder is recording it" in second.stderr and has_agent_thread(jvm.pid)
    first.kill()
    wait_until(lambda: not has_agent_thread(jvm.pid), "the agent leave")
    assert not any("perf_event" in os.readlink(fd) for fd in Path(f"/proc/{jvm.pid}/fd").iterdir() if fd.exists())

    stop(attach_until(judder, jvm.pid, ["samples", "waits", "allocs", "locks"], "--alloc", "--locks"))
    assert any(weight_under(weights, OWN + "shares") for weights in stacks(judder, "samples").values())
    assert heaviest(stacks(judder, "waits")["main"])[-1] == "[read]"
    assert not any("judder" in thread["name"] for thread in judder.json("info")["threads"])
    assert "add --jvm" in judder.run("record", "-o", "second.judder", "-p", jvm.pid, "--duration", "30ms").stderr
    assert_unharmed(jvm)


def test_checked_jni_finds_no_fault_with_an_attach(judder, java):
    """It warns on the program's output, and some versions do so of more than 32 local references."""
    jvm = start_busy(judder, java("crowded", "-Xcheck:jni"))
    stop(attach_until(judder, jvm.pid, ["samples", "allocs", "locks"], "--alloc", "--locks"))
    assert_unharmed(jvm)


def test_the_library_records_a_jvm_too(judder, java):
    judder.execute(judder.build("jvm_kit.c", packages=["judder-kit"]), *java("drainOften"))
    info = judder.json("info")
    assert (info["frames"], info["default_series"]) == (19, "samples")


def test_a_jvm_is_signalled_only_if_it_expects_that(judder, java):
    starting = judder.start(*java("busy"), stdin=subprocess.PIPE)
    attach(judder, starting, "--duration", "10ms")
    # All of so short a recording is joined at its very end.
    assert all(path[-1].startswith("[")
               for weights in stacks(judder, "waits").values() for path in weights)
    assert starting.stdout.readline() == "ready\n"
    assert_unharmed(starting)

    (judder.folder / "options").write_text("-XX:+DisableAttachMechanism")
    closed = start_busy(judder, java("busy", "@options"))
    assert "DisableAttachMechanism" in attach(judder, closed, status=2).stderr
    assert_unharmed(closed)

    without_signals = start_busy(judder, java("busy", "-Xrs"))
    stop(attach_until(judder, without_signals.pid, ["samples"]))
    assert_unharmed(without_signals)


def test_attaching_to_a_jvm_in_a_container(judder, java, classes):
    """It has pids and a /tmp of its own, in which judder's installation is missing."""
    unshare = ["unshare", "--user", "--map-current-user", "--keep-caps", "--mount", "--pid", "--fork", "--mount-proc"]
    if judder.execute(*unshare, "true", status=None).returncode:
        pytest.skip("user namespaces are denied")
    script = f'cd {classes} && mount -t tmpfs none /tmp && cp -r . /tmp/classes && cd /tmp && exec "$@"'
    container = start_busy(judder, [*unshare, "sh", "-c", script, "sh", JDK / "bin" / "java", "-cp", "/tmp/classes",
                                    "planted.Scenarios", "busy"])
    pid = int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text())
    stop(attach_until(judder, pid, ["samples", "waits"]))
    assert any(thread.startswith("busy ") for thread in stacks(judder, "samples"))
    assert not list(Path(f"/proc/{pid}/root/tmp").glob("*judder*"))
    assert_unharmed(container)
