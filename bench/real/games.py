"""Games on LÖVE, Godot, pygame and Wine, whose frames come from their present calls."""
from typing import Callable, Sequence

from real.case import ALTERNATING, BURSTS, COLLECTOR, DISK, GIL, IMAGE_DECODING, SCRIPT_NAMES, SYNCING, Case
from real.grading import Hitch, State
from real.stage import ON_ONE_PROCESSOR, Stage

SHADER_COMPILATION = r"shader.compil|compil\w* (of )?(a |the )?shader|glLinkProgram|glCompileShader"


def game(*command: str) -> Callable[[Stage], None]:
    def record(stage: Stage) -> None:
        stage.start_display()
        stage.record("", *command)
    return record


def love(*plants: str) -> Callable[[Stage], None]:
    return game("love", "love", *plants)


def pygame(*plants: str) -> Callable[[Stage], None]:
    return game("/usr/bin/python3", "game.py", *plants)


def love_beside_hog(stage: Stage) -> None:
    stage.start_display()
    stage.start_neighbour("file-indexer", "hog", 900)
    stage.record("", *ON_ONE_PROCESSOR, "nice", "-n", 19, "love", "love", "steady")


def under_wine(stage: Stage) -> None:
    stage.start_display()
    stage.environment.update(WINEPREFIX=str(stage.folder / "wine"), WINEDEBUG="-all",
                             WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=")
    stage.callback(lambda: stage.start("wineserver", "--kill").wait())
    stage.finish(stage.start("wine", "wineboot"))  # The first run fills the prefix.
    stage.record("", "wine", "windows.exe")


def script(plant: str, state: State = State.COMPUTES, facts: Sequence[str] = (), function: str = "",
           is_pattern: bool = False) -> Hitch:
    """The answer must have the script's function."""
    return Hitch(plant, state, [*facts, function or plant], is_pattern=is_pattern)


def unread_script(plant: str) -> Hitch:
    return Hitch(plant, State.COMPUTES, [plant], SCRIPT_NAMES)


def now_and_later(plant: str, state: State, facts: list[str]) -> list[Hitch]:
    """What native stacks and waits can tell, and the same with a function that judder cannot read."""
    return [Hitch(plant, state, facts), Hitch(plant, state, [*facts, plant], SCRIPT_NAMES)]


CASES = [
    Case("love-scripts", love("find_path", "update_ai", "load_level", "await_chunk"), [
        script("find_path"), script("update_ai"),
        script("load_level", State.COMPUTES, [IMAGE_DECODING]),
        script("await_chunk", State.WAITS_FOR_WORK, ["wait", "chunks"], "build_chunk")]),
    Case("love-graphics", love("draw_water", "show_map", "draw_fog"), [
        script("draw_water", State.MIXED, [SHADER_COMPILATION, r"\bgl(Link|Compile|Draw)"]),
        script("show_map", State.MIXED, [r"upload|glTex(Sub)?Image", "4,?096"]),
        Hitch("draw_fog", State.MIXED, [r"\bGPU\b|software render|llvmpipe"])]),
    Case("love-uneven", love("uneven"), [script("update_ai", State.COMPUTES, [ALTERNATING], is_pattern=True)]),
    Case("love-bursts", love("bursts"), [script("find_path", State.COMPUTES, [BURSTS], is_pattern=True)]),
    Case("love-hog", love_beside_hog, [Hitch("hog", State.STARVED, ["file-indexer", "<file_indexer>"])]),
    Case("godot", game("godot3-runner", "--audio-driver", "Dummy", "--path", "godot"), [
        unread_script("find_path"), unread_script("update_ai"), unread_script("spawn_wave"),
        *now_and_later("load_level", State.COMPUTES, [IMAGE_DECODING])]),
    Case("pygame-scripts", pygame("find_path", "update_ai", "collect_garbage", "load_level"), [
        script("find_path"), script("update_ai"),
        script("collect_garbage", State.COMPUTES, [COLLECTOR]),
        script("load_level", State.COMPUTES, [IMAGE_DECODING])], ["chunks", "autosave"]),
    Case("pygame-collector", pygame("grow_world"), [Hitch("full_collection", State.COMPUTES, [COLLECTOR])],
         ["chunks", "autosave"]),
    Case("pygame-files", pygame("save_game", "stream_music"), [
        script("save_game", State.MIXED, [r"save\.dat", SYNCING + "|writ"]),
        script("stream_music", State.MIXED, [r"music\.pak", DISK])], ["chunks", "autosave"]),
    Case("pygame-threads", pygame("start_autosave", "await_chunk"), [
        script("start_autosave", State.WAITS_FOR_WORK, [GIL, r"\bautosave"], "pack_state"),
        script("await_chunk", State.WAITS_FOR_WORK, ["wait", "chunks"], "build_chunk")]),
    Case("wine", under_wine, [
        Hitch("rebuild_navmesh", State.COMPUTES, ["rebuild_navmesh"]),
        Hitch("load_asset", State.WAITS, ["load_asset", r"\bSleep\b"]),
        Hitch("await_chunk", State.WAITS_FOR_WORK, ["await_chunk", "WaitForSingleObject", "build_chunk"]),
        Hitch("move_player", State.WAITS_FOR_WORK, ["move_player", "lock", "pack_world"])]),
]
