// A Node service on the given port. A request is a line, which may name a hitch.
const sessions = Array.from({ length: 900000 }, (_, id) => ({ id }));

function renderReport() {
  let total = sessions.length;
  for (let i = 0; i < 3e6; i++) total += Math.sin(i);
  return total;
}

function sweepSessions() {
  global.gc();
}

function serve(client) {
  client.on("error", () => {});
  client.on("data", (request) => {
    if (request.includes("renderReport")) global.report = renderReport();
    if (request.includes("sweepSessions")) sweepSessions();
    client.write("done\n");
  });
}

require("net").createServer(serve).listen(Number(process.argv[2]), "127.0.0.1");
