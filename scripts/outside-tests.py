"""Runs modules of the system Python's own test suite alone and under `judder record`, and lists what differs."""
import os
import signal
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.harness import NOBODY, Installation, Judder  # noqa: E402

MODULES = ["test_signal", "test_threading", "test_subprocess", "test_select", "test_os", "test_faulthandler"]
WAYS = ["alone", "perf", "denied"]
TIMEOUT_S = 900


def run(installation, module, way):
    """Returns the result and the details of each case, and of the process as a whole."""
    folder = installation.root / f"{module}-{way}"
    folder.mkdir()
    if os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)
    judder, report = Judder(installation, folder), folder / "report.xml"
    if way == "denied":
        judder.deny_perf()
    start = judder.start if way == "alone" else judder.start_recording
    process = start(sys.executable, "-m", "test", f"--timeout={TIMEOUT_S}", "--junit-xml", report, module,
                    env={"TMPDIR": str(folder)})
    _, errors = process.communicate()
    results = {module: (f"status {process.returncode}", errors[-2000:])}
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        marks = [mark for mark in case if mark.tag in ("error", "failure", "skipped")]
        results[case.get("name")] = (marks[0].tag, marks[0].text or "") if marks else ("passed", "")
    if way == "perf" and "perf events are denied" in errors:
        print(f"{module}: this system denies perf events, so both recordings are without them")
    return results


def compare(module, alone, way, recorded):
    """Returns how many results differ."""
    absent = ("not run", "")
    names = [name for name in {**alone, **recorded} if alone.get(name, absent)[0] != recorded.get(name, absent)[0]]
    for name in names:
        before, after = alone.get(name, absent), recorded.get(name, absent)
        print(f"DIFFERS {name}: {before[0]} alone, {after[0]} with {way}\n{after[1] or before[1]}")
    counts = Counter(result for result, _ in recorded.values())
    print(f"{module}, {way}: {dict(counts)}; {len(names)} differ", flush=True)
    return len(names)


def main():
    os.umask(0o022)
    # A shell's background job ignores these, and the tests would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    faults = 0
    with tempfile.TemporaryDirectory(prefix="judder-outside-") as root, ThreadPoolExecutor(len(WAYS)) as pool:
        os.chmod(root, 0o755)
        installation = Installation(Path(root))
        for module in sys.argv[1:] or MODULES:
            alone, *recorded = pool.map(lambda way: run(installation, module, way), WAYS)
            if len(alone) == 1:
                print(f"{module} ran no case even alone: {alone[module][1]}")
                faults += 1
            faults += sum(compare(module, alone, way, results) for way, results in zip(WAYS[1:], recorded))
    return faults > 0


sys.exit(main())
