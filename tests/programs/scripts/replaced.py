"""Each function is freed before the next is made in its place. It waits in a call that goes with its name."""
import itertools
import select
import sys
import time  # noqa: F401

poller = select.poll()
CALLS = {"naps": "time.sleep(0.004)", "poll": "poller.poll(4)"}
for name in itertools.cycle(CALLS):
    if select.select([sys.stdin], [], [], 0)[0]:
        break
    exec(f"def {name}(): {CALLS[name]}\n{name}()\ndel {name}")
