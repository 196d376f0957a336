"""Scripts one slow frame among steady ones, and gives what `why` says of it."""
from support.script import MS, Script

SLOW_FRAME = 20
TICK = "_start;main;tick"
JOB = "_start_thread;run_jobs"
IDLE = f"{JOB};_cond_wait;[futex]"


def explain(judder, slow_part, threads=("worker", "bystander"), processes=()):
    """Frames take 5 ms beside idle threads. `slow_part` gets the main thread and the others, and adds to one frame."""
    script = Script()
    main, *others = (script.thread(name, name in processes) for name in ("main", *threads, *processes))
    for frame in range(2 * SLOW_FRAME):
        main.mark()
        main.run(f"{TICK};draw", 5)
        if frame == SLOW_FRAME:
            for other in others:
                other.wait(IDLE, main.now / MS)
            slow_part(main, *others)
    main.mark()
    for other in others:
        other.wait(IDLE, (main.now - other.now) / MS)
    script.write(judder)
    report = judder.json("why")
    [spike] = report["spikes"]
    assert spike["frame"] == SLOW_FRAME
    return spike["causes"]


def summary(causes):
    return [(cause["name"], cause["kind"], round(cause["excess_ns"] / MS)) for cause in causes]


def behind(cause):
    other = cause.get("behind")
    return other and (other["thread"], other["name"], other["kind"], other["inferred"])


def chain(cause):
    return [behind(cause), *chain(cause["behind"])] if "behind" in cause else []


def first_lines(judder, number=1):
    """The first eight lines of a numbered cause, which hold all that a reader needs."""
    return "\n".join(judder.text("why").split(f"\n{number}. ")[1].split("\n\n")[0].splitlines()[:8])
