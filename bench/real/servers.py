"""Servers, each with a client that asks steadily and plants the hitches."""
import http.client
import itertools
import socket
import struct
import time
from pathlib import Path
from typing import Callable

from real.case import BYSTANDERS, COLLECTOR, COMPRESSION, Case
from real.games import script
from real.grading import Hitch, State
from real.stage import Stage
from real.truth import IDLE

NGINX_CONFIGURATION = """
daemon off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    log_format padded '$request {padding}';
    access_log access.fifo padded;
    server {{
        listen 127.0.0.1:{port};
        root .;
        location /slow {{ proxy_pass http://127.0.0.1:{upstream}; }}
        location /big.txt {{ gzip on; gzip_types *; gzip_comp_level 9; }}
    }}
}}
"""


def keep_asking(ask: Callable[[str], object], request: str, count: int = 40) -> None:
    for _ in range(count):
        time.sleep(0.004)
        ask(request)
    time.sleep(0.004)


def plant_requests(stage: Stage, ask: Callable[[str], object], usual: str, plants: list[tuple[str, str]]) -> None:
    for plant, request in plants:
        keep_asking(ask, usual)
        with stage.hitch(plant):
            ask(request)
    keep_asking(ask, usual)
    with stage.hitch(IDLE):
        time.sleep(0.15)
    keep_asking(ask, usual, 5)


def line_client(server: socket.socket) -> Callable[[str], None]:
    def ask(request: str) -> None:
        server.sendall(request.encode() + b"\n")
        if (reply := server.recv(4096))[:1] in (b"", b"-"):
            raise SystemExit(f"{request} got the reply {reply!r}")
    return ask


def redis(stage: Stage) -> None:
    port = stage.free_port("port")
    with stage.record_server("--frame-call processCommand", port, "redis-server", "--bind", "127.0.0.1",
                             "--port", port, "--save", "", "--enable-debug-command", "yes"):
        ask = line_client(stage.connect(port))
        ask("debug populate 400000 key 200")
        ask("eval \"for i = 1, 150000 do redis.call('sadd', 'members', 'm' .. i) end return 1\" 0")
        ask("copy members visitors")
        repeated = [("keysCommand", "keys absent*"),
                    ("evalGenericCommand", 'eval "local n = 0 for i = 1, 6000000 do n = n + i end return 1" 0')]
        plant_requests(stage, ask, "ping", [*repeated, ("delGenericCommand", "del members"), *repeated,
                                            ("delGenericCommand", "del visitors"), ("bgsaveCommand", "bgsave")])
    (stage.folder / "dump.rdb").unlink(missing_ok=True)


def nginx(stage: Stage) -> None:
    port, upstream = stage.free_port("port"), stage.free_port("upstream")
    stage.start_neighbour("inventory", "tcp", upstream)
    stage.start_neighbour("log-shipper", "log", "access.fifo")
    while not (stage.folder / "access.fifo").exists():
        time.sleep(0.01)
    (stage.folder / "nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port, upstream=upstream,
                                                                        padding="-" * 3000))
    with stage.record_server("--frame-call ngx_http_process_request", port, "/usr/sbin/nginx", "-p", stage.folder,
                             "-e", "stderr", "-c", "nginx.conf"):
        client = http.client.HTTPConnection("127.0.0.1", port)
        client.sock = stage.connect(port)

        def ask(path: str) -> None:
            client.request("GET", path, headers={"Accept-Encoding": "gzip"})
            client.getresponse().read()

        for _ in range(3):
            plant_requests(stage, ask, "/loop.h", [("deflate", "/big.txt"), ("slow_upstream", "/slow")])
            ask("/loop.h?stall")
        keep_asking(ask, "/loop.h")


class Backend:
    """As much of PostgreSQL's protocol as simple queries need."""

    def __init__(self, stage: Stage, port: int) -> None:
        self.pid = 0
        while not self.pid:  # The server turns clients away while it starts.
            time.sleep(0.05)
            self.server = stage.connect(port)
            self.send(b"", b"\0\3\0\0user\0bench\0database\0postgres\0\0")
            self.wait()

    def send(self, kind: bytes, body: bytes) -> None:
        self.server.sendall(kind + struct.pack(">I", len(body) + 4) + body)

    def wait(self) -> None:
        while header := self.server.recv(5, socket.MSG_WAITALL):
            body = self.server.recv(int.from_bytes(header[1:], "big") - 4, socket.MSG_WAITALL)
            if header[:1] == b"K":
                self.pid = int.from_bytes(body[:4], "big")
            elif header[:1] == b"E" and self.pid:
                raise SystemExit(f"PostgreSQL answered {body!r}")
            elif header[:1] == b"Z":
                return

    def begin(self, query: str) -> None:
        self.send(b"Q", query.encode() + b"\0")

    def ask(self, query: str) -> None:
        self.begin(query)
        self.wait()


def postgres(stage: Stage) -> None:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    if not (stage.folder / "database").exists():
        stage.finish(stage.start(programs / "initdb", "--no-sync", "-A", "trust", "-U", "bench", "database"))
    port = stage.free_port("port")
    with stage.record_server("--frame-call PortalRun", port, programs / "postgres", "-D", "database", "-k", "",
                             "-h", "127.0.0.1", "-p", port, "-c", "fsync=off", "-c", "work_mem=64MB", "-c", "jit=off"):
        client, holder, idler = (Backend(stage, port) for _ in range(3))
        stage.tell("holder", holder.pid)
        stage.tell("idler", idler.pid)
        client.ask("drop table if exists account, names; create table account as select 0 balance;"
                   "create table names as select md5(i::text) as name from generate_series(1, 60000) i")
        update = "update account set balance = balance + 1"
        for _ in range(3):
            plant_requests(stage, client.ask, update,
                           [("tuplesort", "select count(*) from (select name from names order by 1 offset 0) sorted")])
            holder.ask("begin;" + update)
            holder.begin("select pg_sleep(0.15); commit")
            time.sleep(0.05)
            with stage.hitch("XactLockTableWait"):
                client.ask(update)
            holder.wait()
        keep_asking(client.ask, update)
        for backend in client, holder, idler:
            backend.send(b"X", b"")


def one_request_each(stage: Stage, port: int) -> Callable[[str], None]:
    def ask(request: str) -> None:
        with stage.connect(port) as server:
            line_client(server)(request)
    return ask


def own_server(model: str) -> Case:
    """See server.c. Four clients take turns, or each request has a connection of its own."""
    def record(stage: Stage) -> None:
        port = stage.free_port("port")
        with stage.record_server("--frame-call serve", port, "./server", model, port):
            clients = itertools.cycle([line_client(stage.connect(port)) for _ in range(4)]
                                      if model in ("threads", "pool") else [one_request_each(stage, port)])
            plant_requests(stage, lambda request: next(clients)(request), "status",
                           [(it, it) for it in ["build_report", "save_order", "ask_ledger"] * 3])
    return Case(model, record, [Hitch("build_report", State.COMPUTES, ["build_report"]),
                                Hitch("save_order", State.WAITS, ["save_order"]),
                                Hitch("ask_ledger", State.WAITS_FOR_WORK, ["ask_ledger", "ledger", "add_up"])],
                BYSTANDERS, has_client=True)


def service(options: str, command: list[str], plants: list[str]) -> Callable[[Stage], None]:
    def record(stage: Stage) -> None:
        port = stage.free_port("port")
        with stage.record_server(options, port, *command, port):
            plant_requests(stage, line_client(stage.connect(port)), "status", [(it, it) for it in plants * 3])
    return record


CASES = [
    Case("redis", redis, [
        Hitch("keysCommand", State.COMPUTES, ["keysCommand"]),
        Hitch("delGenericCommand", State.COMPUTES, ["del(Generic)?Command"]),
        Hitch("evalGenericCommand", State.COMPUTES, [r"\blua|eval(Generic)?Command"]),
        Hitch("bgsaveCommand", State.COMPUTES, ["fork", "bgsaveCommand|rdbSaveBackground"])], ["bio_", "jemalloc_bg"],
         has_client=True),
    Case("nginx", nginx, [
        Hitch("deflate", State.COMPUTES, [COMPRESSION]),
        Hitch("stalled_log", State.WAITS, [r"access\.fifo"]),
        Hitch("slow_upstream", State.WAITS, ["<upstream>|inventory"], spans_turns=True)], has_client=True),
    Case("postgres", postgres, [
        Hitch("XactLockTableWait", State.WAITS, [r"XactLockTableWait|\block\b", "<holder>", "pg_sleep"]),
        Hitch("tuplesort", State.COMPUTES, ["sort"])], ["<idler>"], has_client=True),
    Case("asyncio", service("--frame-on recv", ["/usr/bin/python3", "service.py"], ["render_report", "sweep_sessions"]),
         [script("render_report"), script("sweep_sessions", State.COMPUTES, [COLLECTOR])], has_client=True),
    Case("node", service("--frame-on uv_try_write", ["node", "--expose-gc", "service.js"],
                         ["renderReport", "sweepSessions"]),
         [script("renderReport"), script("sweepSessions", State.MIXED, [COLLECTOR])], has_client=True),
    Case("go", service("--frame-call main.serve", ["./service"], ["lookUp", "sweepSessions"]),
         [Hitch("lookUp", State.WAITS_FOR_WORK, ["lookUp", "refreshCache"]),
          Hitch("sweepSessions", State.MIXED, [COLLECTOR])], has_client=True),
    *map(own_server, ["threads", "pool", "tasks", "prefork"]),
]
