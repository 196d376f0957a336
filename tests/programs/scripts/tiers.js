// Needs --allow-natives-syntax --expose-gc. Until its input ends, it compiles three functions anew for each of V8's
// compilers that the arguments name, and waits in them. Collections give their addresses to the next three.
const assert = require("assert");
const fs = require("fs");
const vm = require("vm");

function family(rest, prepare) {
  function innerTier(count) {
    count += 1;
    return rest(count) + 1; // (inner)
  }
  function middleTier(count) {
    count += 2;
    count = innerTier(count); // (middle)
    return count + 2;
  }
  function outerTier(count) {
    count += 3;
    count = middleTier(count); // (outer)
    return count + 3;
  }
  [innerTier, middleTier, outerTier].forEach(prepare);
  return outerTier;
}

const cell = new Int32Array(new SharedArrayBuffer(4));
let beforeWaiting;

function rest(count) {
  if (beforeWaiting) {
    beforeWaiting();
    Atomics.wait(cell, 0, 0, 15);
  }
  return count;
}
%NeverOptimizeFunction(rest);

const compilers = {
  Ignition: "",
  Sparkplug: "",
  Maglev: "%OptimizeMaglevOnNextCall(outer)",
  TurboFan: "%OptimizeFunctionOnNextCall(outer)",
};
const IS_OPTIMIZED = process.versions.v8.split(".")[0] < 14 ? 16 : 8;
const lineOffset = fs.readFileSync(__filename, "utf8").split("\n").findIndex((line) => line.startsWith("function family"));

// V8 gives up the code of a tier that ends in "Dropped" while that waits for its call.
function run(tier) {
  const compiler = tier.replace("Dropped", "");
  const source = `(${family})`.replaceAll("Tier", tier) + `// ${Math.random()}`;
  const outer = vm.runInThisContext(source, { filename: __filename, lineOffset })(rest, (each) => {
    if (compiler === "Sparkplug") each(0), %CompileBaseline(each);
    else %PrepareFunctionForOptimization(each);
  });
  for (let i = 0; i < 5; i++) outer(i);
  eval(compilers[compiler]);
  outer(5);
  assert.equal(Boolean(%GetOptimizationStatus(outer) & IS_OPTIMIZED), Boolean(compilers[compiler]), tier);
  beforeWaiting = () => tier === compiler || %DeoptimizeFunction(outer);
  globalThis[`call${tier}`] ??= vm.runInThisContext(`(function call${tier}(outer) { outer(6); })`);
  globalThis[`call${tier}`](outer);
  beforeWaiting = undefined;
}

// Collections get rarer, so that even a recorder that lags comes to see the code.
let turn = 0;
let collection = 4;
setInterval(() => {
  const tiers = process.argv.slice(2);
  run(tiers[turn % tiers.length]);
  if (++turn < collection) return;
  collection *= 1.5;
  gc();
}, 1);
process.stdin.on("end", process.exit).resume();
