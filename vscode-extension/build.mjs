// Bundles the extension and its panel into out/, with the daemon's wheel and the notices of what is bundled.
import { build } from "esbuild";
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";

rmSync("out", { recursive: true, force: true });
const shared = { bundle: true, minify: true, metafile: true, outdir: "out", logLevel: "warning" };
const built = await Promise.all([
  build({ ...shared, entryPoints: ["src/extension.ts"], platform: "node", external: ["vscode"] }),
  build({ ...shared, entryPoints: { panel: "webview/main.ts" }, loader: { ".ttf": "file" } }),
]);

for (const name of readdirSync("../dist").filter((name) => name.endsWith(".whl"))) {
  copyFileSync(`../dist/${name}`, `out/${name}`);
}

const inputs = built.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
const notices = [...folders].sort().flatMap((folder) => [
  `=== ${folder.split("node_modules/").pop()}`,
  ...readdirSync(folder)
    .filter((name) => /^licen[cs]e/i.test(name))
    .map((name) => readFileSync(`${folder}/${name}`, "utf8")),
]);
writeFileSync("out/THIRD-PARTY.txt", notices.join("\n\n"));
