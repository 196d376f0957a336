"""Loops in C around packaged libraries, and in Python, Perl, Tcl, Ruby and Java."""
import os
from typing import Callable

from real.case import (ALTERNATING, BURSTS, BYSTANDERS, COLLECTOR, COMPRESSION, DECOMPRESSION, DISK, GIL, HASHING,
                       IMAGE_DECODING, SYNCING, Case)
from real.games import now_and_later, unread_script
from real.grading import Hitch, State
from real.stage import ON_ONE_PROCESSOR, Stage

STRIPPED = r"stripped|no symbols|without symbols"


def plain(options: str, *command: str) -> Callable[[Stage], None]:
    return lambda stage: stage.record(options, *command)


def named(plant: str, state: State, *facts: str) -> Hitch:
    """A hitch whose answer must name the planted function too."""
    return Hitch(plant, state, [plant, *facts])


def loop(name: str, program: str, hitches: list[Hitch], *innocents: str) -> Case:
    def record(stage: Stage) -> None:
        arguments = [hitch.plant for hitch in hitches]
        if program == "files":
            stage.start_neighbour("cloud-agent", "lock", "profile.lock")
        elif program == "peers":
            port = stage.free_port("news")
            stage.start_neighbour("news-server", "tcp", port)
            stage.start_neighbour("font-server", "unix", "fonts.sock")
            arguments.insert(0, f"http://127.0.0.1:{port}/")
        stage.record("--frame-on tick", f"./{program}", *arguments)
    return Case(name, record, hitches, [*BYSTANDERS, *innocents], period_ns=16_666_667)


def rhythm(pattern: str, hitch: Hitch) -> Case:
    return Case(pattern, plain("--frame-on tick", "./rhythm", pattern), [hitch], BYSTANDERS)


def control(mode: str, hitch: Hitch) -> Case:
    def record(stage: Stage) -> None:
        if mode == "yield":
            stage.start_neighbour("backupd", "hog", 500)
        stage.record("--frame-on control_step", *ON_ONE_PROCESSOR * (hitch.state == State.PREEMPTED), "./control", mode)
    return Case(f"control-{mode}", record, [hitch], BYSTANDERS, period_ns=1_000_000)


def jack(stage: Stage) -> None:
    stage.environment |= {"JACK_DEFAULT_SERVER": f"bench-{os.getpid()}", "JACK_NO_START_SERVER": "1",
                          "JACK_NO_AUDIO_RESERVATION": "1"}
    stage.start("jackd", "--no-realtime", "-d", "dummy", "-r", 48000, "-p", 256)
    stage.finish(stage.start("jack_wait", "--wait", "--timeout", 10))
    stage.record("--frame-call mix", "./mixer")


def perl(stage: Stage) -> None:
    stage.start_neighbour("mailer", "lock", "spool.lock")
    stage.record("--frame-on Perl_pp_sselect", "perl", "monitor.pl")


def tcl(stage: Stage) -> None:
    port = stage.free_port("weather")
    stage.start_neighbour("weatherd", "tcp", port)
    stage.record("--frame-on Tcl_Sleep", "tclsh", "panel.tcl", port)


CASES = [
    rhythm("beat", Hitch("crowded_step", State.COMPUTES, ["physics", "spawn"])),
    control("overrun", named("recalibrate", State.COMPUTES)),
    control("logger", named("compress_logs", State.PREEMPTED, "logger")),
    control("yield", Hitch("hog", State.PREEMPTED, ["backupd", "<backupd>"])),
    control("slack", Hitch("late_timer", State.WAITS, ["timer", r"\blate\b|slack"])),
    Case("jack", jack, [named("load_sample", State.COMPUTES)], period_ns=256 * 10**9 // 48000),
    Case("filter", plain("--frame-call convert", "./filter"), [named("rebuild_table", State.COMPUTES)],
         has_client=True),
    Case("gil", plain("--frame-on clock_nanosleep", "/usr/bin/python3", "gil.py"),
         now_and_later("rebuild_index", State.WAITS_FOR_WORK, [GIL, "indexer"])),

    loop("files", "files", [
        named("append_journal", State.MIXED, r"journal\.log", SYNCING),
        named("read_voices", State.MIXED, r"voices\.pak", DISK),
        named("touch_terrain", State.MIXED, r"terrain\.map", r"\bfault|mapped"),
        named("update_profile", State.WAITS, r"profile\.lock(?!\.)", "cloud-agent")],
        r"settings\.ini", r"scores\.db"),
    loop("sqlite", "files", [
        named("rank_players", State.COMPUTES, "sqlite"),
        named("store_scores", State.MIXED, r"scores\.db", SYNCING)], r"settings\.ini", "cloud-agent"),
    loop("sockets", "peers", [
        named("ask_fonts", State.WAITS, r"fonts\.sock|font-server"),
        named("fetch_news", State.WAITS, "<news>|news-server"),
        named("pack_replay", State.WAITS_FOR_WORK, "gzip")],
        r"(?<!dynamic )\bloader\b", "builder", "planner", r"\bunpack\b"),
    loop("chain", "peers", [
        named("find_mesh", State.WAITS_FOR_WORK, "loader", "unpack", "decode_block"),
        named("read_routes", State.WAITS, "planner", "back_off")], "builder", "-server"),
    loop("long-chain", "peers", [
        named("await_scene", State.WAITS_FOR_WORK, "builder", "loader", "unpack", "decode_block"),
        named("finish_baking", State.WAITS_FOR_WORK, "baker", "bake_light")], "planner", "-server"),
    loop("codecs", "libraries", [
        named("show_photo", State.COMPUTES, IMAGE_DECODING),
        named("start_jingle", State.COMPUTES, r"audio.decod|decod\w* (of )?(audio|sound|vorbis)|ov_read"),
        named("open_bundle", State.COMPUTES, DECOMPRESSION),
        named("verify_download", State.COMPUTES, HASHING)]),
    loop("system", "libraries", [
        named("scan_plugins", State.MIXED, r"dynamic.link|dlopen|load\w* (a |of )?(shared )?librar"),
        named("take_snapshots", State.MIXED, "fork"),
        named("grow_world", State.COMPUTES, r"\bfault")]),
    rhythm("alternating", Hitch("update_shadows", State.COMPUTES, [ALTERNATING, "update_shadows"], is_pattern=True)),
    rhythm("bursts", Hitch("emit_sparks", State.COMPUTES, [BURSTS, "emit_sparks"], is_pattern=True)),
    rhythm("periodic", named("poll_devices", State.COMPUTES, r"(every|each|period of) (1\.0[5-7] s|1,?0[5-7]\d ms)")),
    rhythm("refreshes", named("draw_crowd", State.COMPUTES, r"miss\w* [^.]*(refresh|vsync)|refresh\w* [^.]*missed")),
    rhythm("start-up", Hitch("poll_devices", State.COMPUTES, ["poll_devices"], outranks="load_world")),
    Case("dispatcher", plain("--frame-on tick", "./rhythm", "dispatcher"),
         [named("emit_sparks", State.COMPUTES), named("poll_devices", State.COMPUTES)], BYSTANDERS),
    Case("stripped", plain("--frame-on tick", "./shipped", "pair"),
         [Hitch(plant, State.COMPUTES, ["shipped", STRIPPED]) for plant in ("emit_sparks", "poll_devices")],
         BYSTANDERS),
    Case("perl", perl, [
        *now_and_later("hash_sources", State.WAITS_FOR_WORK, [r"\bgit\b"]),
        *now_and_later("lock_spool", State.WAITS, [r"spool\.lock(?!\.)", "mailer"]),
        Hitch("match_lines", State.COMPUTES, ["regex|regular expression|pp_match"]), unread_script("match_lines")]),
    Case("tcl", tcl, [
        *now_and_later("ask_weather", State.WAITS, ["<weather>|weatherd"]),
        *now_and_later("cool_down", State.WAITS, [r"(child|process|from|for|by) sleep\b|\bsleep \((pid )?\d"]),
        *now_and_later("archive_text", State.COMPUTES, [COMPRESSION])]),
    Case("ruby", plain("--frame-on rb_thread_wait_for", "ruby", "worker.rb"), [
        *now_and_later("sweep_jobs", State.COMPUTES, [COLLECTOR]),
        *now_and_later("sign_upload", State.COMPUTES, [HASHING]),
        *now_and_later("read_archive", State.COMPUTES, [DECOMPRESSION])]),
    Case("java", plain("--jvm --frame-on Shop.tick", "java", "-XX:+UseSerialGC", "Shop"), [
        named("priceBasket", State.COMPUTES),
        named("dropCaches", State.MIXED, COLLECTOR),
        named("reserveItem", State.WAITS_FOR_WORK, "auditor", "countShelves")]),
]
