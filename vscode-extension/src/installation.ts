// Finds the daemon, or installs the wheel that came with the extension into a private environment.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Phase } from "./messages";
import { findProgram, programIn, PYTHONS } from "./platform";

const COMMAND = "orca-daemon";

type Run = (program: string, ...args: string[]) => Promise<void>;

export class Installation {
  private readonly folder: string;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.OutputChannel,
  ) {
    this.folder = path.join(context.globalStorageUri.fsPath, "daemon");
  }

  /** Returns the daemon's command, or a phase that tells the user why there is none. */
  locate(): string | Phase {
    const setting = vscode.workspace.getConfiguration("orca").get("path", "").trim();
    const found = findProgram(setting.replace(/^~(?=[/\\])/, homedir()) || COMMAND);
    const detail = `Looked for ${setting || COMMAND}. The setting is orca.path, and the PATH is ${process.env.PATH ?? ""}`;
    if (found) return found;
    if (setting) return { kind: "stopped", message: `The setting orca.path names no program: ${setting}`, detail };
    const installed = this.record();
    if (!installed || !findProgram(this.ownCommand())) {
      return { kind: "missing", message: "Orca runs in a small Python daemon, which is not installed yet.", detail };
    }
    if (installed.wheel !== this.wheelDigest()) {
      return { kind: "outdated", message: "This version of the extension comes with a newer daemon." };
    }
    return this.ownCommand();
  }

  isOwn(): boolean {
    return this.locate() === this.ownCommand();
  }

  /** Installs the bundled daemon with `extras`. If that fails, it throws an error that tells the user what to do. */
  async install(extras: string[], report: (step: string) => void, token: vscode.CancellationToken): Promise<void> {
    const before = this.record();
    const wanted = [...new Set([...(before?.extras ?? []), ...extras])];
    const wheel = this.wheel() + (wanted.length ? `[${wanted.join(",")}]` : "");
    const run: Run = (program, ...args) => this.run(program, args, report, token);
    const [python, uv] = [programIn(this.folder, "python"), findProgram("uv")];
    fs.mkdirSync(path.dirname(this.folder), { recursive: true });
    if (before?.wheel !== this.wheelDigest() || !findProgram(python)) {
      report("Making a private Python environment");
      fs.rmSync(this.folder, { recursive: true, force: true });
      if (uv) await run(uv, "venv", "--no-project", "--python", ">=3.11", this.folder);
      else await run(await findPython(run), "-I", "-m", "venv", this.folder);
    }
    report("Installing the daemon");
    if (uv) await run(uv, "pip", "install", "--compile-bytecode", "--python", python, wheel);
    else await run(python, "-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-input", wheel);
    fs.writeFileSync(this.recordFile(), JSON.stringify({ version: 1, wheel: this.wheelDigest(), extras: wanted }));
  }

  private run(
    program: string,
    args: string[],
    report: (step: string) => void,
    token: vscode.CancellationToken,
  ): Promise<void> {
    this.log.appendLine(`> ${[program, ...args].join(" ")}`);
    return new Promise((resolve, reject) => {
      const child = spawn(program, args, { cwd: path.dirname(this.folder), windowsHide: true, stdio: "pipe" });
      const stopping = token.onCancellationRequested(() => child.kill());
      let tail = "";
      const take = (text: string): void => {
        this.log.append(text);
        tail = (tail + text).slice(-600);
        const step = /^(Collecting [\w.-]+|Installing collected packages|(Resolved|Prepared) \d+ packages)/m.exec(text);
        if (step) report(step[0]);
      };
      for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", take);
      child.on("error", reject).on("close", (code) => {
        stopping.dispose();
        if (token.isCancellationRequested) reject(new vscode.CancellationError());
        else if (code === 0) resolve();
        else reject(new Error(`${advice(args, tail)}\n${tail.trim()}`));
      });
    });
  }

  private record(): { wheel: string; extras: string[] } | undefined {
    try {
      return JSON.parse(fs.readFileSync(this.recordFile(), "utf8")) as { wheel: string; extras: string[] };
    } catch {
      return undefined;
    }
  }

  /**
   * Returns the path of the file that records an installation. The file is written last, so that half an installation
   * counts as none.
   */
  private recordFile(): string {
    return path.join(this.folder, "installed.json");
  }

  private ownCommand(): string {
    return programIn(this.folder, COMMAND);
  }

  private wheel(): string {
    const folder = this.context.asAbsolutePath("out");
    const name = fs.readdirSync(folder).find((each) => each.endsWith(".whl"));
    if (!name) throw new Error("This build of the extension has no daemon in it. Build it with `make vsix`.");
    return path.join(folder, name);
  }

  private wheelDigest(): string {
    return createHash("sha256").update(fs.readFileSync(this.wheel())).digest("hex");
  }
}

async function findPython(run: Run): Promise<string> {
  for (const python of PYTHONS.flatMap((name) => findProgram(name) ?? [])) {
    try {
      await run(python, "-I", "-c", "import sys; sys.exit(sys.version_info < (3, 11))");
      return python;
    } catch (error) {
      if (error instanceof vscode.CancellationError) throw error;
    }
  }
  throw new Error(`Install uv, or Python 3.11 or later, and try again.\nThe PATH is ${process.env.PATH ?? ""}`);
}

/** Returns what to do about a failed step of the installation, going by its arguments and by the end of its output. */
function advice(args: string[], output: string): string {
  if (args.includes("venv")) {
    return "Python could not make an environment. Install uv, or your system's python3-venv, and try again.";
  }
  const failed = "The daemon's dependencies could not be installed.";
  return /connect|proxy|timed? ?out|certificate|dns|name resolution|network/i.test(output)
    ? `${failed} Check your network or proxy, and try again.`
    : `${failed} The log has the installer's reason.`;
}
