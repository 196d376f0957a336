judder_layer(navigator SOURCES frame_view.c landmarks.c navigator.c USES analysis)
