// Calls a loop in WebAssembly, until its input ends.
const name = (text) => [text.length, ...Buffer.from(text)];
const section = (id, ...bytes) => [id, bytes.length, ...bytes];
// loop; local.get 0; i32.const 1; i32.sub; local.tee 0; br_if 0; end; end
const body = [0, 0x03, 0x40, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x0b];
const binary = [
  ...[0, ...Buffer.from("asm"), 1, 0, 0, 0],
  ...section(1, 1, 0x60, 1, 0x7f, 0),
  ...section(3, 1, 0),
  ...section(7, 1, ...name("count_down"), 0, 0),
  ...section(10, 1, body.length, ...body),
  ...section(0, ...name("name"), ...section(1, 1, 0, ...name("count_down"))),
];
const { count_down } = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(binary))).exports;

setInterval(function callWasm() { count_down(2e7); }, 1);
console.log(process.pid);
process.stdin.on("end", process.exit).resume();
