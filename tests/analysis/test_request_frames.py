"""Frames from requests, on captures with exact times."""
import pytest

from support.script import LOCK, MS, US, Script

IDLE = "main;serve;_epoll_wait;[epoll_wait]"
PEER = ("socket", "127.0.0.1:8080", "inventory", 77)
REQUESTS = ("--frame-source", "request")


class Server:
    def __init__(self, period_ms=3):
        self.script = Script()
        self.thread = self.script.thread("server")
        self.thread.add("request_period", period_ms * MS)

    def turn(self, function="answer", ms=1, idle_ms=7, thread=None):
        thread = thread or self.thread
        thread.run(f"main;serve;{function}", ms)
        thread.wait(IDLE, idle_ms, on=("descriptors", ""))
        if thread is self.thread:
            thread.add("round")

    def turns(self, count, **options):
        for _ in range(count):
            self.turn(**options)

    def timed(self, start_ns, end_ns, peer_ms=0):
        """The recorder's times are a little off."""
        peer = f" {peer_ms * MS} " + "|".join(map(str, PEER)) if peer_ms else ""
        self.script.lines.append(f"request 1 {start_ns + 900 * US} {end_ns - start_ns + 500 * US}{peer}\n")

    def spanning_request(self, peer_ms=198):
        """It takes 201 ms, while 24 requests of others are served by a function that only they run."""
        start_ns = self.thread.now
        self.turn("forward")
        self.turns(24, function="serve_others", ms=2, idle_ms=6)
        end_ns = self.thread.now + MS
        self.turn("relay")
        self.timed(start_ns, end_ns, peer_ms)


def proxy(peer_ms=198, count=100, **options):
    server = Server(**options)
    for _ in range(2):
        server.turns(count)
        server.spanning_request(peer_ms)
    server.turns(count)
    return server


def summary(why):
    return [(spike["duration_ns"] / MS, [(cause["title"], cause["excess_ns"] / MS) for cause in spike["causes"]])
            for spike in why["spikes"]]


WAITS_FOR_PEER = (201, [("Waiting for 127.0.0.1:8080 (inventory)", 198)])
WAITS_UNSEEN = (201, [("Waiting between the loop's turns", pytest.approx(199.5, abs=0.5))])


def test_a_request_takes_its_ends_from_turns_and_blames_only_its_peer(judder):
    proxy().script.write(judder)
    why = judder.json("why", *REQUESTS)
    assert summary(why) == [WAITS_FOR_PEER] * 2 and len(why["groups"]) == 1
    assert why["typical_ns"] == MS
    assert why["spikes"][0]["causes"][0]["object"] == dict(zip(("type", "name", "peer", "pid"), PEER))
    text = judder.text("why", *REQUESTS)
    assert "The request waited 198 ms for the socket 127.0.0.1:8080, whose other end is inventory (pid 77)" in text
    assert "inferred" in text and "serve_others" not in text and "outside the loop's turns" not in text


def test_the_turns_at_its_ends_are_not_counted_again(judder):
    proxy().script.write(judder)
    assert judder.json("frames", *REQUESTS)["count"] == judder.json("frames")["count"] - 2


def test_without_a_peer_the_work_for_others_is_still_not_blamed(judder):
    proxy(peer_ms=0).script.write(judder)
    assert summary(judder.json("why", *REQUESTS)) == [WAITS_UNSEEN] * 2


@pytest.mark.parametrize("command", ["why", "frames"])
def test_the_default_frames_point_to_the_requests_that_they_miss(judder, command):
    proxy().script.write(judder)
    assert ("2 requests waited outside the loop's turns. The worst took 201 ms, and seems to have waited for "
            "127.0.0.1:8080 (inventory, pid 77).\n"
            f"To explain them: judder why {judder.capture} --frame-source request\n") in judder.text(command)
    assert judder.json(command)["requests"] == {"outside_turns": 2, "max_ns": 201 * MS, "address": PEER[1],
                                                "peer": "inventory", "pid": 77, "period_ns": 3 * MS}
    assert judder.json(command, "--frames", "0-50")["requests"]["outside_turns"] == 0


def test_a_request_within_one_turn_is_that_turn(judder):
    server = Server()
    server.turns(100)
    server.timed(server.thread.now, server.thread.now + 8 * MS)
    server.turn("compress_page", ms=60)
    server.turns(100)
    server.script.write(judder)
    why = judder.json("why", *REQUESTS)
    assert [(spike["duration_ns"], spike["causes"][0]["name"]) for spike in why["spikes"]] == [
        (60 * MS, "compress_page")]
    assert "outside the loop's turns" not in judder.text("why")


@pytest.mark.parametrize("idle_ms, causes", [(0, ["rebuild_index", "Waiting between the loop's turns"]),
                                             (20, ["Waiting between the loop's turns"])])
def test_a_long_turn_holds_a_request_up_only_at_one_of_its_ends(judder, idle_ms, causes):
    server = Server()
    server.turns(100)
    start_ns = server.thread.now
    server.turn("forward", idle_ms=39)
    server.thread.run("main;serve;rebuild_index", 60)
    if idle_ms:
        server.turn(ms=0, idle_ms=idle_ms)
    server.timed(start_ns, server.thread.now + MS)
    server.turns(100)
    server.script.write(judder)
    duration_ms, found = summary(judder.json("why", *REQUESTS))[0]
    assert (duration_ms, [title for title, _ in found]) == (101 + idle_ms, causes)


def test_a_long_turn_of_a_pool_is_no_request_and_holds_none_up(judder):
    server = Server()
    other = server.script.thread("server")
    for _ in range(90):
        server.turn(thread=other)
    server.turn("sweep", ms=400, thread=other)
    for _ in range(50):
        server.turn(thread=other)
    server.turns(100)
    server.spanning_request(peer_ms=0)
    server.turns(100)
    server.script.write(judder)
    assert [spike["causes"][0]["name"] for spike in judder.json("why")["spikes"]] == ["sweep"]
    assert summary(judder.json("why", *REQUESTS)) == [WAITS_UNSEEN]


def test_a_request_is_explained_by_the_goroutine_that_left_its_socket_for_it(judder):
    server = Server()
    server.turns(100)
    start_ns = server.thread.now
    server.spanning_request(peer_ms=0)
    server.turns(100)
    client = ("socket", "port 80, from 127.0.0.1")
    earlier, own, quick = (server.script.goroutine(number) for number in (7, 8, 9))
    for goroutine, lead_ms, function in (earlier, 6, "main.other"), (own, 0, "main.lookup"):
        goroutine.now = start_ns - (20 + lead_ms) * MS
        goroutine.wait("main.serve;_read", 20, on=client)
        goroutine.idle(lead_ms * MS)
        goroutine.wait(f"main.serve;{function};_Lock", 200, LOCK, on=("lock", "main.mu"))
    quick.now = start_ns - 20 * MS
    for ms in 20, 300:
        quick.wait("main.serve;_read", ms, on=client)
    server.script.write(judder)
    [spike] = judder.json("why", *REQUESTS)["spikes"]
    assert [(cause["thread"], cause["name"], cause["lock"]) for cause in spike["causes"]] == [
        ("goroutine 8", "main.lookup", "main.mu")]


def test_where_every_request_is_slow_a_budget_explains_them(judder):
    server = Server()
    for start_ms, peer_ms in (100, 198), (400, 198), (700, 0):
        server.timed(start_ms * MS, (start_ms + 200) * MS, peer_ms)
    server.thread.wait(IDLE, 1000)
    server.script.write(judder)
    for options in (), REQUESTS:
        assert f"{judder.capture} --frame-source request --budget 10ms\n" in judder.text("why", *options)
    groups = judder.json("why", *REQUESTS, "--budget", "10ms")["groups"]
    assert [(group["title"], group["frames"]) for group in groups] == [
        ("Waiting for 127.0.0.1:8080 (inventory)", [0, 1]), ("Waiting between the loop's turns", [2])]


def test_rare_readings_are_told(judder):
    proxy(period_ms=80).script.write(judder)
    assert "read only every 80.0 ms" in judder.run("why", judder.capture, *REQUESTS).stderr


def test_a_trimmed_capture_keeps_a_request_with_its_number_and_peer(judder):
    proxy().script.write(judder)
    frame = judder.json("why", *REQUESTS)["spikes"][1]["frame"]
    trimmed = judder.folder / "trimmed.judder"
    judder.run("convert", judder.capture, "-o", trimmed, *REQUESTS, "--frames", f"{frame - 40}-{frame + 10}")
    judder.capture = trimmed
    why = judder.json("why", *REQUESTS)
    assert summary(why) == [WAITS_FOR_PEER] and why["spikes"][0]["frame"] == frame


@pytest.mark.parametrize("thinning", [{"keep_slow": 50 * MS}, {"keep_slow": -1}, {"max_size": 128 << 10}])
def test_thinning_keeps_slow_requests_in_detail(judder, thinning):
    proxy(count=1500).script.write(judder, **thinning)
    assert summary(judder.json("why", *REQUESTS)) == [WAITS_FOR_PEER] * 2
    assert judder.json("why")["spikes"] == []
