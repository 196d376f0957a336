judder_layer(picture
  SOURCES boxes.c flame.c lines.c plot.c scene.c scene_json.c scene_notes.c scene_samples.c scene_zones.c
  USES report navigator)
