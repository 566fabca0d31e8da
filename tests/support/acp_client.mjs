// The official SDK's client, between `orca-daemon acp` and a test that speaks JSON lines on standard input and output.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const [sdk, program, ...flags] = process.argv.slice(2);
const acp = await import(pathToFileURL(`${sdk}/dist/v1/stable/acp.js`));
const agent = spawn(program, flags, { stdio: ["pipe", "pipe", "inherit"] });
const tell = (message) => console.log(JSON.stringify(message));
const answers = [];
const app = acp.client({ name: "test" });

app.onNotification("session/update", ({ params }) => tell({ method: "session/update", params }));
for (const method of ["session/request_permission", "fs/read_text_file", "fs/write_text_file"]) {
  app.onRequest(method, async ({ params, signal }) => {
    signal.onabort = () => tell({ method: "withdrawn", params });
    const { result, error } = await new Promise((done) => tell({ id: answers.push(done) - 1, method, params }));
    if (error) throw new acp.RequestError(error.code, error.message);
    return result;
  });
}
await app.connectWith(acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (peer) => {
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, method, params, ...answer } = JSON.parse(line);
    if (!method) answers[id](answer);
    else if (id === undefined) await peer.notify(method, params);
    else
      peer.request(method, params).then(
        (result) => tell({ id, result }),
        ({ code, message }) => tell({ id, error: { code, message } }),
      );
  }
});
agent.on("exit", (code) => process.exit(code));
agent.stdin.end();
