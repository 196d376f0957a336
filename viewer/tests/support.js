// Makes captures, serves them with the built judder, and opens them in the system's Chromium.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const SOURCE = fileURLToPath(new URL("../..", import.meta.url));
const BUILD = resolve(SOURCE, process.env.JUDDER_BUILD ?? "build");
const PATIENCE_MS = 20000;

const folder = mkdtempSync(join(tmpdir(), "judder-page-"));
const servers = [];
let browser;

export const pathOf = (name) => join(folder, name);

export function writeFile(name, content) {
  writeFileSync(pathOf(name), content);
  return pathOf(name);
}

/** From the lines that tests/support/write_capture.c reads. */
export function writeCapture(name, lines) {
  return writeFile(name, execFileSync(join(BUILD, "tests/support/write_capture"), { input: `${lines.join("\n")}\n` }));
}

/** The same, with detail only around the frames that are longer than `slowNs`. */
export function writeThinnedCapture(name, lines, slowNs) {
  const words = [pathOf(name), String(slowNs), "0"];
  return writeFile(
    name,
    execFileSync(join(BUILD, "tests/support/write_capture"), words, { input: `${lines.join("\n")}\n` }),
  );
}

export function compile(name) {
  const [source, libraries] = [join(SOURCE, "tests/programs", `${name}.c`), join(BUILD, "lib")];
  const flags = ["-g", "-pthread", `-I${SOURCE}/include`, `-L${libraries}`, `-Wl,-rpath,${libraries}`, "-ljudder"];
  execFileSync("cc", [source, "-o", pathOf(name), ...flags]);
  return pathOf(name);
}

/** Runs a command of judder that prints the viewer's address. */
export async function serve(command, ...words) {
  const child = spawn(join(BUILD, "bin/judder"), [command, "--no-open", ...words], { cwd: folder });
  servers.push(child);
  let said = "";
  const address = await new Promise((found, failed) => {
    for (const input of [child.stdout, child.stderr])
      createInterface({ input }).on("line", (line) => {
        said += `${line}\n`;
        const [printed] = /http:\/\/127\.0\.0\.1:\S+/.exec(line) ?? [];
        if (printed) found(printed);
      });
    child.on("close", () => failed(new Error(said)));
  });
  return { child, address };
}

/** `problems` gathers exceptions, breaches of the security policy, refused requests and any for another origin. */
export async function open(address, options = {}) {
  browser ??= await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
    args: [
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      "--no-proxy-server",
      "--disable-quic",
      "--disable-gpu",
    ],
  });
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  const problems = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => problems.push(`a script ran: ${dialog.message()}`));
  page.on("console", (line) => /Content Security Policy/i.test(line.text()) && problems.push(line.text()));
  page.on(
    "request",
    (request) => new URL(request.url()).origin === new URL(address).origin || problems.push(request.url()),
  );
  page.on("response", (response) => response.ok() || problems.push(`${response.status()} for ${response.url()}`));
  await page.goto(address);
  return { page, problems };
}

/** Waits until what `read` gives equals the value or matches the pattern. */
export async function eventually(read, expected) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(15)) {
    const actual = await read();
    try {
      return expected instanceof RegExp ? assert.match(actual, expected) : assert.deepEqual(actual, expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

export async function cleanUp() {
  await browser?.close();
  for (const server of servers) server.kill("SIGKILL");
  rmSync(folder, { recursive: true });
}
