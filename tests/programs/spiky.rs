//! Frame 30 rebuilds an index, and frame 60 joins a slow thread.
use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

#[inline(never)]
fn rebuild_index(entries: u64) -> usize {
    let mut index = BTreeMap::new();
    for key in 0..entries {
        index.insert(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) % 5000, key);
    }
    index.len()
}

#[inline(never)]
fn save_game() {
    thread::sleep(Duration::from_millis(60));
    black_box(0);
}

#[inline(never)]
fn wait_for_save() {
    thread::spawn(save_game).join().unwrap();
}

#[inline(never)]
fn tick(frame: u64) {
    if frame == 30 {
        black_box(rebuild_index(frame * 50_000));
    }
    if frame == 60 {
        wait_for_save();
    }
    thread::sleep(Duration::from_millis(3));
}

fn main() {
    for frame in 0..90 {
        tick(black_box(frame));
    }
}
