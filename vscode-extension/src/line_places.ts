// Finds the lines of one version of a text in the next version.

const WORD = /[\p{L}\p{N}_]+/gu;

/**
 * Returns where `line` is in the new text. It keeps its distance from the nearest line that is in both texts just once.
 */
export function followedLine(line: number, old: string[], now: string[]): number {
  const moved = movedAnchors(old, now);
  for (let distance = 0; distance < old.length; distance++) {
    for (const near of [line - distance, line + distance]) {
      const found = moved(near);
      if (found !== undefined) return Math.max(0, Math.min(found + line - near, now.length - 1));
    }
  }
  return Math.min(line, now.length - 1);
}

/** Returns the number of the line before which `line` stood if it has been removed, and undefined if it is there. */
export function gapOf(line: number, old: string[], now: string[]): number | undefined {
  const [text = "", moved, others] = [old[line], movedAnchors(old, now), new Set(old)];
  const isFormOf = (one = "", other = ""): boolean => one === other || (!others.has(other) && shareAWord(one, other));
  if (isFormOf(text, now[followedLine(line, old, now)])) return undefined;
  let below = line + 1;
  while (below < old.length && moved(below) === undefined) below++;
  let gap = moved(below) ?? now.length;
  while (--below > line) if (gap > 0 && isFormOf(old[below], now[gap - 1])) gap--;
  return gap;
}

function shareAWord(one: string, other: string): boolean {
  const words = new Set(one.match(WORD));
  return (other.match(WORD) ?? []).some((word) => words.has(word));
}

/** Returns a function that gives the new number of a line that is in both texts just once, and else undefined. */
function movedAnchors(old: string[], now: string[]): (line: number) => number | undefined {
  const [inOld, inNow] = [uniqueLines(old), uniqueLines(now)];
  return (line) => {
    const text = old[line]?.trim() ?? "";
    return text && inOld.get(text) === line ? inNow.get(text) : undefined;
  };
}

/** Maps the text of each line, without indentation, to the line's number. A text that repeats maps to undefined. */
function uniqueLines(lines: string[]): Map<string, number | undefined> {
  const numbers = new Map<string, number | undefined>();
  lines.forEach((line, number) => numbers.set(line.trim(), numbers.has(line.trim()) ? undefined : number));
  return numbers;
}
