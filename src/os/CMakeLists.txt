judder_layer(os USES base)
