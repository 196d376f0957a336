judder_layer(navigator SOURCES landmarks.c navigator.c USES analysis)
