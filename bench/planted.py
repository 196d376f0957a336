"""Generates programs that nobody instrumented, with spikes whose frames, functions and kinds are known."""
import random
from dataclasses import dataclass, field
from pathlib import Path

FRAMES = 120
# For each way of being slow: the kind that `judder why` should give, and the body of the planted function.
WAYS = {
    "rare": ("cpu", "burn({us});"),
    "copy": ("cpu", "copy_memory({us});"),
    "often": ("cpu", "burn({us} / 9);"),
    "sleep": ("blocked", "usleep({us});"),
    "read": ("blocked", "READ_SLOWLY({us});"),
    "syscall": ("kernel", "CALL_KERNEL({us});"),
    "faults": ("faults", "TOUCH_PAGES({us});"),
    "lock": ("lock", "START_JOB({other}); sem_wait(&lock_taken); pthread_mutex_lock(&shared_lock); "
                     "pthread_mutex_unlock(&shared_lock);"),
    "worker": ("blocked", "START_JOB({other}); AWAIT_JOB();"),
    "preempted": ("preempted", "burn(1500); hog_us = {us} + 1500; sem_post(&hog_wanted); burn(1500);"),
}
OTHER_BODIES = {
    "lock": "pthread_mutex_lock(&shared_lock); sem_post(&lock_taken); burn({us}); "
            "pthread_mutex_unlock(&shared_lock);",
    "worker": "burn({us});",
}


@dataclass
class Plant:
    way: str
    kind: str
    function: str
    behind: str | None
    frames: list[int]


@dataclass
class Program:
    source: str
    tick: str
    plants: list[Plant] = field(default_factory=list)

    def compile_command(self, folder: Path, compiler: str, level: str) -> list[str]:
        (folder / "planted.c").write_text(self.source)
        return [compiler, level, "-g", "-D_GNU_SOURCE", "-pthread", f"-I{Path(__file__).parent}",
                str(folder / "planted.c"), "-o", str(folder / "planted")]


class Generator:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.functions: list[str] = []
        self.everyday_us = 0

    def define(self, body: str) -> str:
        name = "_".join("".join(self.chance.choices("abcdefghiklmnoprstuvw", k=5)) for _ in range(2))
        self.functions.append(f"APART void {name}(void) {{ {body} }}")
        return name

    def work(self, us: int) -> str:
        self.everyday_us += us
        return f"{self.chance.choice(['burn', 'burn', 'copy_memory'])}({us});"

    def bury(self, statement: str) -> str:
        """Puts a statement under up to five everyday functions, of which half do no work of their own."""
        for _ in range(self.chance.randrange(6)):
            own_work = self.work(self.chance.randrange(20, 200)) if self.chance.random() < 0.5 else ""
            statement = self.define(f"{own_work} {statement} sink++;") + "();"
        return statement

    def plant(self, way: str, frames: list[int], us: int) -> tuple[Plant, str]:
        kind, body = WAYS[way]
        other = self.define(OTHER_BODIES[way].format(us=us) + " sink++;") if way in OTHER_BODIES else None
        # Some end in a tail call, which leaves no frame of theirs on the stack.
        function = self.define(body.format(us=us, other=other) + self.chance.choice(["", " sink++;"]))
        is_due = " || ".join(f"frame == {frame}" for frame in frames)
        self.everyday_us += us // 9 if way == "often" else 0
        statement = (f"for (int n = {is_due} ? 10 : 1; n--;) {function}();" if way == "often"
                     else f"if ({is_due}) {function}();")
        return Plant(way, kind, function, other, frames), self.bury(statement)


def generate(seed: int, ways: list[str], vsync: bool, least_ms: int = 5, most_ms: int = 20) -> Program:
    generator = Generator(seed)
    chance = generator.chance
    free_frames = chance.sample(range(10, FRAMES - 5, 3), k=3 * len(ways))
    statements = [generator.bury(generator.define(generator.work(chance.randrange(100, 700)) + " sink++;") + "();")
                  for _ in range(3)]
    plants = []
    for way in ways:
        frames = [free_frames.pop() for _ in range(chance.randint(1, 3))]
        plant, statement = generator.plant(way, frames, chance.randint(least_ms * 1000, most_ms * 1000))
        plants.append(plant)
        statements.append(statement)
    chance.shuffle(statements)
    # The slack is less than the least spike, so that every planted one misses its beat.
    pace = f"wait_for_vsync({generator.everyday_us + chance.randrange(1000, 4000)});" if vsync else ""
    tick = generator.define(" ".join(statements) + " sink++;")
    main = (f"int main(void) {{ set_up({int('preempted' in ways)}); "
            f"for (; frame <= {FRAMES}; frame++) {{ {tick}(); {pace} }} return 0; }}")
    return Program("\n".join(['#include "planted.h"', *generator.functions, main, ""]), tick, plants)
