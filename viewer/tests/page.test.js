import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { cleanUp, compile, eventually, open, serve, writeCapture, writeFile, writeThinnedCapture } from "./support.js";

const MS = 1e6;
const HTML = '<img src=x onerror="alert(1)">';

/** 120 frames of 2 ms and `renderMs`. Frames 30 and 100 load something, and the physics of frame 80 is slow. */
function game(renderMs) {
  const lines = [`thread 1 0 <b>main</b>`];
  let now = 0;
  const zone = (name, ms, inside) => {
    lines.push(`begin 1 ${now} ${name}`);
    inside?.();
    lines.push(`end 1 ${(now += ms * MS)} `);
  };
  for (let frame = 0; frame < 120; frame++) {
    lines.push(`mark 1 ${now} `);
    zone("update", 1, () => zone("physics", frame === 80 ? 46 : 1));
    if (frame === 30 || frame === 100) zone(HTML, 15);
    zone("render", renderMs);
  }
  return [...lines, `mark 1 ${now} `];
}

/** Opens a page for one test, which fails if anything went wrong in it. */
async function visit(t, address, hash = "", options = {}) {
  const { page, problems } = await open(address + hash, options);
  t.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  const canvas = (name) => page.getByRole("img", { name, exact: true });
  const textOf = async (selector) => (await page.locator(selector).allInnerTexts()).join("\n");
  const ui = {
    page,
    canvas,
    key: (key) => page.keyboard.press(key),
    click: (name) => page.getByRole("button", { name, exact: true }).click(),
    tab: (name) => page.getByRole("tab", { name }).click(),
    inAddress: (key) => new URLSearchParams(new URL(page.url()).hash.slice(1)).get(key),
    frame: () => page.getByLabel("Frame", { exact: true }).inputValue(),
    isAt: (frame) => eventually(ui.frame, String(frame)),
    says: (selector, pattern) => eventually(() => textOf(selector), pattern),
    lists: (names) => eventually(() => page.locator(".name > span").allTextContents(), names),
    /** Moves the pointer within a canvas. Below 1, x is a share of the width. */
    async point(name, x, y) {
      const box = await canvas(name).boundingBox();
      await page.mouse.move(box.x + (x < 1 ? box.width * x : x), box.y + y);
    },
    finds: (name, x, y, pattern) =>
      eventually(() => ui.point(name, x, y).then(() => textOf("[role=tooltip]")), pattern),
  };
  return ui;
}

const TIMELINE = "Zones and stacks over time";
const [FIRST_ROW_Y, SECOND_ROW_Y, GC_ROW_Y] = [58, 77, 118];
/** The share of the strip's canvas at which a frame of the game is; its right end holds the labels. */
const stripShare = (frame) => ((frame + 0.5) / 120) * (1 - 104 / 1234);

const capture = writeCapture("new.judder", game(3));
const viewGame = async (t, hash, options) => visit(t, (await serve("view", capture)).address, hash, options);

after(cleanUp);

test("keys step, jump, zoom and pan", async (t) => {
  const ui = await viewGame(t);
  await ui.isAt(80);
  for (const [key, frame] of [
    ["l", 81],
    ["ArrowRight", 82],
    ["h", 81],
    ["ArrowLeft", 80],
    ["n", 100],
    ["p", 80],
    ["p", 30],
    ["Space", 119],
    ["1", 80],
  ]) {
    await ui.key(key);
    await ui.isAt(frame);
  }
  await ui.finds(TIMELINE, 0.5, SECOND_ROW_Y, /^physics\s+Time\s+46.0 ms\s+Of the frame\s+92%/);

  const spanAfter = async (key) => {
    const before = ui.inAddress("time");
    await ui.key(key);
    await eventually(() => ui.inAddress("time") === before, false);
    const [start, end] = ui.inAddress("time").split("-").map(Number);
    return { start, length: end - start };
  };
  const near = await spanAfter("w");
  assert.ok(near.length < 50 * MS);
  const later = await spanAfter("d");
  assert.ok(later.start > near.start && Math.abs(later.length - near.length) < 100);
  assert.ok((await spanAfter("a")).start < later.start);
  assert.ok((await spanAfter("s")).length > near.length);

  await ui.key("f");
  await eventually(() => ui.inAddress("time"), null);

  await ui.key("?");
  await ui.says("dialog[open]", /Worst frame/);
  await ui.key("Escape");
  await ui.key("/");
  await ui.page.keyboard.type("RENDER1");
  assert.equal(await ui.page.getByLabel("Search").inputValue(), "RENDER1");
  await ui.key("Backspace");
  await ui.says(".timeline .toolbar", /^2 matches/);
  assert.equal(await ui.frame(), "80");
});

test("the strip and why lead to a spike, and the address holds the selection", async (t) => {
  const ui = await viewGame(t);
  await ui.says(".group", /^physics\s+45.0 ms\s+1 spike\s+80\n<img.*\s+30.0 ms\s+2 spikes\s+30\s+100$/);
  await ui.finds("Frame times", stripShare(30), 60, /^Frame 30\s+Took\s+20.0 ms/);
  await ui.page.mouse.down();
  await ui.page.mouse.up();
  await ui.isAt(30);
  await ui.finds("This frame", 0.5, 8, /^<img/);
  await ui.page.locator(".card", { hasText: "+15.0 ms" }).click();
  await eventually(() => [ui.inAddress("frame"), ui.inAddress("cause")], ["30", "0"]);

  await ui.point("Frame times", stripShare(40), 60);
  await ui.page.mouse.down();
  await ui.point("Frame times", stripShare(49), 60);
  await ui.page.mouse.up();
  await ui.tab("Tables");
  await ui.click("Tree");
  await eventually(() => ["range", "tab", "view"].map(ui.inAddress), ["40-49", "tables", "tree"]);

  // Another server knows nothing of the first, so only the address can bring all this back.
  const again = await viewGame(t, new URL(ui.page.url()).hash);
  await again.isAt(30);
  await again.lists(["render", "update", "physics"]);
  await again.says("tbody tr:first-child", /\s10\s[^]*30.0 ms/);
  await again.page.evaluate(() => (location.hash = "frame=7&tab=nonsense&range=9-x&time=5-5"));
  await again.isAt(7);
  await again.finds(TIMELINE, 0.7, FIRST_ROW_Y, /^render/);
});

test("every panel shows a name that looks like HTML as text", async (t) => {
  const ui = await viewGame(t, "#frame=100", { colorScheme: "dark", deviceScaleFactor: 2 });
  await ui.finds(TIMELINE, 0.5, FIRST_ROW_Y, /^<img src=x onerror="alert\(1\)">[^]*<b>main<\/b>/);
  await ui.says(".card", /^<img src=x/);
  const [pixels, cssPixels] = await ui.canvas(TIMELINE).evaluate((canvas) => [canvas.width, canvas.clientWidth]);
  assert.equal(pixels, 2 * cssPixels);
  const background = () => ui.page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  assert.equal(await background(), "rgb(14, 17, 22)");
  await ui.click("Light or dark");
  await eventually(background, "rgb(243, 244, 247)");

  await ui.tab("Flame graph");
  await ui.finds("Flame graph", 0.02, 32, /^<img[^]*30.0 ms/);
  await ui.canvas("Flame graph").click({ position: { x: 20, y: 32 } });
  await ui.finds("Flame graph", 0.9, 32, /^<img/);
  await ui.click("Across frames");
  await ui.finds(HTML, 0.06 + 0.92 * (30.5 / 120), 60, /^15.0 ms\s+Frame\s+30/);
  await ui.page.mouse.down();
  await ui.page.mouse.up();
  await ui.isAt(30);

  await ui.tab("Tables");
  await ui.lists(["render", "physics", "update", HTML]);
  await ui.click("Total");
  await ui.lists(["render", "update", "physics", HTML]);
  await ui.page.getByRole("button", { name: "Total" }).click();
  await ui.lists([HTML, "physics", "update", "render"]);
  const [download] = await Promise.all([
    ui.page.waitForEvent("download"),
    ui.page.getByRole("link", { name: "CSV" }).click(),
  ]);
  assert.match(readFileSync(await download.path(), "utf8"), /^name,.*\s+"<img src=x onerror=""alert\(1\)"">",2,/);
  await ui.click("By thread");
  await ui.says("tbody", /<b>main<\/b>/);
  await ui.page.getByRole("cell", { name: "update" }).click();
  await ui.click("Callers and callees");
  await ui.lists(["[top]", "update", "physics"]);
  await ui.click("Flat");
  await ui.page.getByLabel("Search").fill("IMG");
  await ui.lists([HTML]);

  await ui.tab("Compare");
  await ui.says("tbody", /^<img[^]*\+15.0 ms\s+new/);
  assert.equal(await ui.page.locator("img").count(), 0);
});

test("what counts as a frame and the budget can be changed", async (t) => {
  const ui = await viewGame(t);
  await ui.click("Frames and budget");
  await ui.page.getByLabel("Frames are").selectOption("zones");
  await ui.page.getByLabel("With the name").fill("physics");
  await ui.page.getByLabel("Budget", { exact: true }).fill("500us");
  await ui.click("Apply");
  await ui.says(".summary", /^120 spikes in 120 frames\s+p50 1.00 ms/);
});

test("two captures open on their comparison", async (t) => {
  const ui = await visit(t, (await serve("view", writeCapture("old.judder", game(2)), capture)).address);
  await ui.says(".overview", /old\s+120\s+4.00 ms[^]*new\s+120\s+5.00 ms[^]*\+25%/);
  await ui.says(".stage tbody tr:first-child", /^render\s+2.00 ms\s+3.00 ms\s+\+1.00 ms\s+\+50%/);
  await ui.finds("Flame graph", 0.3, 32, /^render\s+Old\s+2.00 ms\s+New\s+3.00 ms/);
  await ui.finds("How long frames take", 85, 50, /old\s+117 frames\s+new\s+0 frames/);
});

test("a capture without frames, or without times, opens on the flame graph", async (t) => {
  const samples = writeCapture("samples.judder", [
    "thread 1 0 main",
    ...[0, 1, 2].map((i) => `sample 1 ${i * 10 * MS} main;parse`),
  ]);
  const timed = await visit(t, (await serve("view", samples)).address);
  await timed.finds("Flame graph", 0.5, 54, /^parse\s+Total\s+30.0 ms/);
  assert.deepEqual(await timed.page.getByRole("tab").allTextContents(), ["Timeline", "Flame graph", "Tables", "Plots"]);
  const timeless = await visit(
    t,
    (await serve("view", writeFile("stacks.folded", "main;parse 3\nmain;write 1\n"))).address,
  );
  await timeless.finds("Flame graph", 0.5, 54, /^parse\s+Total\s+3 \(75%\)/);
  assert.deepEqual(await timeless.page.getByRole("tab").allTextContents(), ["Flame graph", "Tables"]);
});

test("a JVM's collections are zones only when one is chosen", async (t) => {
  const frames = [0, 1, 2].flatMap((i) => [`mark 1 ${i * 10 * MS} `, `sample 1 ${i * 10 * MS} main;parse`]);
  const lines = ["collections 0 0 spans", "thread 1 0 main", ...frames, `span 0 ${12 * MS} ${6 * MS} pause`];
  const ui = await visit(t, (await serve("view", writeCapture("java.judder", lines))).address, "#frame=1&tab=tables");
  await ui.page.locator(".name > span", { hasText: "parse" }).click();
  await ui.says(".chip", /^parse/);
  assert.equal(await ui.page.getByRole("button", { name: "Across frames" }).count(), 0);

  await ui.tab("Timeline");
  await ui.finds(TIMELINE, 0.5, GC_ROW_Y, /^pause/);
  await ui.page.mouse.down();
  await ui.page.mouse.up();
  await ui.click("Callers");
  await ui.lists(["[top]", "pause"]);
  await ui.click("Across frames");
});

test("a live recording is followed, held and paused, and stays when the recorder goes", async (t) => {
  const { child, address } = await serve("record", "--live", "--alloc", "--locks", "--", compile("page_live"));
  const ui = await visit(t, address);
  const runTenFrames = () => child.stdin.write("\n");
  runTenFrames();
  await ui.isAt(8);
  runTenFrames();
  await ui.isAt(18);

  await ui.key("Space");
  await eventually(() => ui.inAddress("frame"), "18");
  await ui.tab("Tables");
  await ui.says("tbody", /await_assets\s+2\s/);
  const changes = ui.page.waitForRequest(/stats\?.*since=/);
  runTenFrames();
  await changes;
  await ui.says("tbody", /await_assets\s+3\s/);
  await ui.says(".transport", /of 29/);
  assert.equal(await ui.frame(), "18");
  await ui.key("Space");
  await ui.isAt(28);

  await ui.click("Objects");
  await ui.lists(["/world", "/world/player"]);
  await ui.click("Flat");
  await ui.page.getByLabel("Series").selectOption("allocs");
  await ui.says("tbody", /tick\s/);
  await ui.tab("Plots");
  await ui.says("figcaption", /heap\n<i>entities<\/i>/);
  await ui.tab("Tables");
  await ui.click("Log");
  await ui.page.getByLabel("Search").fill("LATE");
  await ui.says("tbody td:nth-child(2)", "24\n14\n4");
  await ui.page.getByRole("cell", { name: "<script>alert(1)</script> is late" }).last().click();
  await ui.isAt(4);
  await ui.says(".card", /lock[^]*assets[^]*on loader/);

  await ui.click("Pause recording");
  await ui.says(".lamp", "not recording");
  await ui.click("Resume recording");
  await ui.says(".lamp", "recording");

  child.kill("SIGKILL");
  await ui.says("[role=alert]", /has gone away/);
  await ui.tab("Tables");
  await ui.says("tbody", /is late/);
  await ui.tab("Timeline");
  await ui.finds(TIMELINE, 0.5, SECOND_ROW_Y + 8, /^tick/);
  await ui.says(".card", /assets/);
});

test("a hang that is stuck has a banner, one click from its timeline", async (t) => {
  const whole = writeCapture("hang.judder", [
    ...game(3),
    `begin 1 ${2000 * MS} deadlock`,
    `cut_off 1 ${5000 * MS} ${5000 * MS}`,
  ]);
  const { address } = await serve("view", whole);
  const ui = await visit(t, address);
  await ui.says(".hang", /Frame 120 hangs/);
  await ui.click("Show its timeline");
  await ui.finds(TIMELINE, 0.7, FIRST_ROW_Y, /deadlock/);
});

test("a thinned capture shows every frame, and says which lack their detail", async (t) => {
  const { address } = await serve("view", writeThinnedCapture("thinned.judder", game(3), 30 * MS));
  const ui = await visit(t, address);
  await ui.isAt(80);
  await ui.says(".card", /physics/);
  await ui.says("[role=tablist]", /Detail was kept for \d\d of 120 frames/);
  await ui.key("p");
  await ui.isAt(30);
  await ui.says(".why", /Its detail was left out/);
  await ui.tab("Tables");
  await ui.says(".stage", /totals of the whole run/);
  await ui.click("This frame");
  await ui.says(".stage", /The detail of this time was left out/);
});
