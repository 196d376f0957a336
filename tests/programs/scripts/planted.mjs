// Needs --expose-gc. Spends time in each kind of call, until its input ends.
import fs from "fs";
import zlib from "zlib";
import { Worker, isMainThread, parentPort } from "worker_threads";

function spin() {
  let total = 0;
  for (let i = 0; i < 4e6; i++) total = (total * 3 + i) & 0xffffff; // (spin)
  return total;
}

class Level {
  constructor() { this.total = spin(); }
  get größe𐐷() { return spin() + 1; }
}

function* numbers() { yield spin(); }

async function later() {
  await null;
  return spin() + 1;
}

const handlers = {};
handlers.inferred = function () { return spin() + 1; };

const crowded = eval(`(function crowded() {
  let ${Array.from({ length: 100 }, (_, i) => `v${i} = 1`)};
  return spin() + (() => ${Array.from({ length: 100 }, (_, i) => `v${i}`).join("+")})();
})`);

const noise = Buffer.from(Array.from({ length: 1 << 16 }, Math.random).join());
const zeroes = fs.openSync("/dev/zero");
const space = Buffer.alloc(32 << 20);

function pack() { return zlib.deflateSync(noise.subarray(0, 1 << 18)).length; }
function parse() { return JSON.parse(`[${noise.toString("latin1", 0, noise.indexOf(",", 1 << 20))}]`).length; }
function match() { return /^(a+)+b/.test("a".repeat(20)); }
function fill() { return fs.readSync(zeroes, space); }
function sweep() { gc(); }
function descend(depth) { return depth ? descend(depth - 1) + 1 : spin(); }

function tick() {
  new Level().größe𐐷;
  numbers().next();
  later();
  handlers.inferred();
  [1].forEach(() => spin()); // (anonymous)
  crowded();
  pack();
  parse();
  match();
  fill();
  sweep();
  descend(40);
}

function awaitJob() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }
function serve() { return spin() + 1; }

if (isMainThread) {
  new Worker(new URL(import.meta.url), { argv: ["idle"] }).once("message", () => console.log("ready"));
  new Worker(new URL(import.meta.url));
  setInterval(tick, 1);
  process.stdin.on("end", process.exit).resume();
} else if (process.argv.includes("idle")) {
  parentPort.postMessage(0);
  awaitJob();
} else {
  setInterval(serve, 20);
}
