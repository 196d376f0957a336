"""Chocolate Doom on a demo of our own, since Freedoom's demos change from release to release."""

WIPE_FRAMES = 39  # the screen melts once, as the level starts; a game that falls behind its clock draws fewer


def record_demo(judder, tics, launcher=()):
    """The player walks in a circle, and the game draws one frame for each tic."""
    version, skill, episode, level, no_monsters = 109, 2, 1, 1, 1
    header = bytes([version, skill, episode, level, 0, 0, 0, no_monsters, 0, 1, 0, 0, 0])
    forward, turn, end = 10, 4, 0x80
    (judder.folder / "circle.lmp").write_bytes(header + bytes([forward, 0, turn, 0] * tics + [end]))
    judder.record(*launcher, "/usr/games/chocolate-doom", "-iwad", "freedoom1.wad", "-timedemo", "circle", "-nogui",
                  "-nosound", "-window", "-geometry", "640x480",
                  env={"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}, status=255)
