judder_layer(analysis USES capture)
target_link_libraries(judder_analysis PUBLIC m pthread)
