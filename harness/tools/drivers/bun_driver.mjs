// Runs inside Bun. `interpreter.py` describes what it reads and writes.
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import vm from "node:vm";

const token = process.argv[2];
const transpiler = new Bun.Transpiler({ loader: "ts", replMode: true, deadCodeElimination: false });
const here = join(process.cwd(), "call");
const { log } = console;
let interrupt;

function report(error) {
  const frames = String(error?.stack ?? "").split("\n").filter((line) => /^\s+at /.test(line));
  const own = frames.filter((line) => !line.includes(import.meta.path) && !/\((native|node:|unknown)/.test(line));
  const causes = error?.errors?.map(String) ?? [];
  const line = error?.position ? ` (line ${error.position.line})` : "";
  const heading = error?.message ? `${error}${line}` : `Thrown: ${Bun.inspect(error)}`;
  log([heading, ...causes, ...own].join("\n"));
}

function importModuleDynamically(name) {
  return import(Bun.resolveSync(name, process.cwd()));
}

async function run(code, number) {
  const options = { filename: `${here}-${number}`, breakOnSigint: true, importModuleDynamically };
  const outcome = await vm.runInThisContext(transpiler.transformSync(code), options);
  const value = await outcome?.value;
  if (value !== undefined) log(Bun.inspect(value));
}

function reply(sign) {
  log(`\0${token}${sign}`);
}

globalThis.require = createRequire(here);
process.on("SIGINT", () => interrupt?.(new Error("Interrupted")));
process.on("uncaughtException", report);
process.on("unhandledRejection", report);
reply("+");
let number = 0;
for await (const line of createInterface({ input: process.stdin })) {
  try {
    await Promise.race([run(JSON.parse(line), ++number), new Promise((_, reject) => (interrupt = reject))]);
    reply("+");
  } catch (error) {
    report(error);
    reply("-");
  }
  interrupt = undefined;
}
process.exit();
