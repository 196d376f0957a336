"""How `why` names causes in scripts, on scripted captures."""
import pytest

from support.script import MS, Script


def first_cause(judder, spike, usual="main;update|Python"):
    script = Script()
    main, acceptor = script.thread("game"), script.thread("acceptor")
    for number in range(40):
        main.mark()
        main.run(usual, 4)
        if number == 20:
            spike(main, acceptor)
    main.mark()
    script.write(judder)
    return judder.text("why").split("\n1. ")[1]


@pytest.mark.parametrize("stack, name", [
    ("main;run_timers;find_path|Python;distance|Python", "find_path"),
    ("main;update|Python;<lambda>|Python;find_path|Python", "find_path"),
    ("main;update|Python;deflate|Lua", "deflate")])
def test_the_scripts_own_named_function_heads_the_cause(judder, stack, name):
    assert first_cause(judder, lambda main, _: main.run(stack, 30)).startswith(f"{name} (script.c:")


def test_a_thread_that_awaits_clients_is_behind_no_wait(judder):
    def spike(main, acceptor):
        acceptor.idle(main.now - acceptor.now - MS)
        acceptor.run("start;listen", 1)
        acceptor.wait("start;listen;_poll;[poll]", 29.8, on=("socket", "TCP port 80"))
        acceptor.run("start;listen", 1)
        main.wait("main;update|Python;offload|Python;_sem_wait;[futex]", 30)
    cause = first_cause(judder, spike)
    assert cause.startswith("offload") and "acceptor" not in cause
