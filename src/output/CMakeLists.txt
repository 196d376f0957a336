judder_layer(output USES import)
