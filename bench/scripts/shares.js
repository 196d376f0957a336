// Usage: node shares.js ROUNDS. Prints the seconds that the rounds took, and three functions' shares of them.
function mix(value, i) {
  return (Math.imul(value, 31) + i) & 0xffffff;
}

function heavy(steps) {
  let value = 1;
  for (let i = 0; i < steps; i++) value = i % 16 ? (value * 3 + i) & 0xffffff : mix(value, i);
  return value;
}

function medium(steps) {
  let value = 1;
  for (let i = 0; i < steps; i++) value = i % 16 ? (value * 3 + i) & 0xffffff : mix(value, i);
  return value;
}

function light(steps) {
  let value = 1;
  for (let i = 0; i < steps; i++) value = i % 16 ? (value * 3 + i) & 0xffffff : mix(value, i);
  return value;
}

function main(rounds) {
  const tenth = 80000;
  const spent = [0, 0, 0];
  let total = 0;
  const start = performance.now();
  for (let round = 0; round < rounds; round++) {
    const first = performance.now();
    total += heavy(6 * tenth);
    const second = performance.now();
    total += medium(3 * tenth);
    const third = performance.now();
    total += light(tenth);
    spent[0] += second - first;
    spent[1] += third - second;
    spent[2] += performance.now() - third;
  }
  const seconds = (performance.now() - start) / 1000;
  globalThis.total = total;
  const sum = spent[0] + spent[1] + spent[2];
  console.log(seconds.toFixed(4), ...spent.map((each) => ((100 * each) / sum).toFixed(2)));
}

main(Number(process.argv[2]));
