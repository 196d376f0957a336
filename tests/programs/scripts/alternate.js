// Three families of very short functions take turns, until the input ends and for at least so many milliseconds of CPU
// time. A function calls only its own family's, down to a built-in one. The closures are young, so they keep moving.
const small = [1, 2, 3];
let kept;

function redLeaf(value) { return JSON.stringify(value).length; }
function redMiddle(value) { return redLeaf(value + 1) + 1; }
function red(value) {
  const redClosure = () => redMiddle(value);
  kept = redClosure;
  return call(redClosure);
}

function greenLeaf(value) { return JSON.parse("1") + value; }
function greenMiddle(value) { return greenLeaf(value + 2) + 2; }
function green(value) {
  const greenClosure = () => greenMiddle(value);
  kept = greenClosure;
  return call(greenClosure);
}

function blueLeaf(value) { return /(\d)\1/.test("1234567" + (value & 7)) ? 1 : 0; }
function blueMiddle(value) { return blueLeaf(value + 3) + 3; }
function blue(value) {
  const blueClosure = () => blueMiddle(value);
  kept = [blueClosure, new Array(50)];
  return small.map(blueClosure).length;
}

function call(closure) { return closure(); }

function turn(count) {
  let total = 0;
  for (let i = 0; i < count; i++) total += red(i) + green(i) + blue(i);
  return total;
}

function play() {
  turn(3000);
  if (!hasEnded || process.cpuUsage(start).user < process.argv[2] * 1000) setImmediate(play);
}

const start = process.cpuUsage();
let hasEnded = false;
process.stdin.on("end", () => (hasEnded = true)).resume();
play();
