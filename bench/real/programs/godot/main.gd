# Plants four hitches in turn.
extends Node2D

const PLANTS = ["find_path", "update_ai", "spawn_wave", "load_level"]
var frame = -20
var truth = File.new()

func _ready():
	truth.open("res://../truth.txt", File.READ_WRITE)

func find_path():
	var cost = 0
	for i in range(600000):
		cost = (cost + i) % 1009

func update_ai():
	var mood = 0
	for i in range(600000):
		mood = (mood * 3 + i) % 977

func spawn_wave():
	var wave = Node2D.new()
	add_child(wave)
	for _i in range(5000):
		wave.add_child(Sprite.new())
	wave.free()

func load_level():
	var file = File.new()
	file.open("res://level3.png", File.READ)
	Image.new().load_png_from_buffer(file.get_buffer(file.get_len()))

func _process(_delta):
	update()
	if frame == 30 * PLANTS.size():
		truth.close()
		get_tree().quit()
	elif frame >= 0 and frame % 10 == 0:
		var plant = PLANTS[frame / 10 % PLANTS.size()]
		var start_us = OS.get_ticks_usec()
		call(plant)
		truth.store_line("%s %d %d" % [plant, start_us * 1000, OS.get_ticks_usec() * 1000])
	frame += 1
