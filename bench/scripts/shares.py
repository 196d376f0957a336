"""Three functions take 60, 30 and 10 % of each round. It prints the seconds of all rounds, and the true shares."""
import sys
import time


def mix(value: int) -> int:
    return value * 31 & 0xffff


def compute(steps: int) -> int:
    value = 1
    for step in range(steps):
        value = mix(value + step)
    return value


def heavy() -> int:
    return compute(6000)


def medium() -> int:
    return compute(3000)


def light() -> int:
    return compute(1000)


def main() -> None:
    spent = [0.0, 0.0, 0.0]
    for _ in range(int(sys.argv[1])):
        start = time.perf_counter()
        heavy()
        after_heavy = time.perf_counter()
        medium()
        after_medium = time.perf_counter()
        light()
        spent[0] += after_heavy - start
        spent[1] += after_medium - after_heavy
        spent[2] += time.perf_counter() - after_medium
    print(sum(spent), *(100 * part / sum(spent) for part in spent))


main()
