// All that differs between operating systems.
import { accessSync, constants, statSync } from "node:fs";
import * as path from "node:path";

const isWindows = process.platform === "win32";

/** These are the commands that may run Python 3.11 or later, best first. */
export const PYTHONS = isWindows
  ? ["py", "python", "python3"]
  : ["python3", "python3.14", "python3.13", "python3.12", "python3.11", "python"];

export function programIn(environment: string, name: string): string {
  return isWindows ? path.join(environment, "Scripts", `${name}.exe`) : path.join(environment, "bin", name);
}

/**
 * Returns the path of the program `name`, if it can be found. Relative entries of the PATH are skipped, because they
 * would name files of the workspace.
 */
export function findProgram(name: string): string | undefined {
  const file = isWindows && !name.toLowerCase().endsWith(".exe") ? `${name}.exe` : name;
  const folders = (process.env.PATH ?? "").split(path.delimiter).filter((folder) => path.isAbsolute(folder));
  return (path.isAbsolute(file) ? [file] : folders.map((folder) => path.join(folder, file))).find(isProgram);
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
