// Finds the lines of one version of a text in the next version.

/** This marks a cursor in a text. Unicode sets it aside for such use, so no file has it. */
const CURSOR = "\uFDD0";
const WORD = /[\p{L}\p{N}_]+/gu;

/**
 * Returns where `line` is in the new text. Unless it has a later form there, it keeps its distance from the nearest line
 * that is in both texts just once.
 */
export function followedLine(line: number, old: string[], now: string[]): number {
  const block = changedBlock(line, old, now);
  if (block && [block.old, block.now].every(([start, end]) => end === start + 1)) return block.now[0];
  const moved = movedAnchors(old, now);
  for (let distance = 0; distance < old.length; distance++) {
    for (const near of [line - distance, line + distance]) {
      const found = moved(near);
      if (found !== undefined) return Math.max(0, Math.min(found + line - near, now.length - 1));
    }
  }
  return Math.min(line, now.length - 1);
}

/** These lines of the old text have become those lines of the new one. Each range leaves out its end. */
export interface Block {
  old: [number, number];
  now: [number, number];
}

/** Returns the changed lines around `line`, or undefined if that line is unchanged but for its indentation. */
export function changedBlock(line: number, old: string[], now: string[]): Block | undefined {
  const moved = movedAnchors(old, now);
  const found = moved(line);
  if (found !== undefined) {
    const isTrimmed = old[line]?.trimStart() !== now[found]?.trimStart();
    return isTrimmed ? { old: [line, line + 1], now: [found, found + 1] } : undefined;
  }
  let [start, end] = [line, line + 1];
  while (start > 0 && moved(start - 1) === undefined) start--;
  let first = (moved(start - 1) ?? -1) + 1;
  while (end < old.length && (moved(end) ?? -1) < first) end++;
  let last = moved(end) ?? now.length;
  while (start < end && first < last && old[start] === now[first]) [start, first] = [start + 1, first + 1];
  while (start < end && first < last && old[end - 1] === now[last - 1]) [end, last] = [end - 1, last - 1];
  if (line < start || line >= end) return undefined;
  const index = end - start === last - first ? line - start : laterForm(old[line] ?? "", now.slice(first, last));
  if (index === undefined) return { old: [start, end], now: [first, last] };
  const own = first + index;
  return old[line] === now[own] ? undefined : { old: [line, line + 1], now: [own, own + 1] };
}

/** Returns the index of the one line among `lines` that is `text` with fewer than half of its words replaced. */
function laterForm(text: string, lines: string[]): number | undefined {
  const shapeOf = (line: string): string => line.replace(WORD, "w").trim();
  const [shape, words] = [shapeOf(text), wordsOf(text)];
  const isAlike = (line: string): boolean =>
    shapeOf(line) === shape && 2 * wordsOf(line).filter((word, at) => word === words[at]).length > words.length;
  const [found, another] = lines.flatMap((line, at) => (isAlike(line) ? [at] : []));
  return another === undefined ? found : undefined;
}

/**
 * Returns the lines of `now`, with the blocks of `old` that hold a cursor put back, as one list for each stretch between
 * cursors. Of lines that were only deleted, just those come back that `earlier` lacks. The cursors must be in order.
 */
export function withCursorLines(
  old: string[],
  cursors: { line: number; character: number }[],
  now: string[],
  earlier: string[],
): string[][] {
  const [marked, result, untyped] = [[...old], [...now], new Set(earlier)];
  for (const { line, character } of [...cursors].reverse()) {
    const text = marked[line] ?? "";
    marked[line] = text.slice(0, character) + CURSOR + text.slice(character);
  }
  let doneFrom = old.length;
  for (const { line } of [...cursors].reverse()) {
    if (line >= doneFrom) continue;
    const found = followedLine(line, old, now);
    const whole = changedBlock(line, old, now) ?? { old: [line, line + 1], now: [found, found + 1] };
    const block = withoutNewCode(whole, line, old, now);
    const isKept = (text: string): boolean => block.now[0] < block.now[1] || !text.trim() || !untyped.has(text);
    result.splice(block.now[0], block.now[1] - block.now[0], ...marked.slice(...block.old).filter(isKept));
    doneFrom = block.old[0];
  }
  return result
    .join("\n")
    .split(CURSOR)
    .map((part) => part.split("\n"));
}

/**
 * Narrows a block that has grown, or shares no word with its old lines, to the new lines which stand for the old ones, as
 * after a formatter's wrap. The other new lines are the command's own work, which putting the old ones back must not take.
 */
function withoutNewCode(block: Block, line: number, old: string[], now: string[]): Block {
  const isFilled = (text = ""): boolean => !!text.trim();
  const [before, after] = [old.slice(...block.old), now.slice(...block.now)];
  const known = new Set(before.flatMap(wordsOf));
  const shared = after.map((text) => wordsOf(text).filter((word) => known.has(word)).length);
  const isUnrelated = after.some((text) => wordsOf(text).length) && !shared.some(Boolean);
  if (!isUnrelated && after.filter(isFilled).length <= before.filter(isFilled).length) return block;
  const isOld = (at: number): boolean => {
    const count = wordsOf(after[at] ?? "").length;
    return isFilled(after[at]) && (!count || 2 * (shared[at] ?? 0) > count);
  };
  const most = shared.reduce((one, other) => Math.max(one, other), 0);
  let first = shared.indexOf(most);
  let end = most ? first + 1 : first;
  while (most && isOld(first - 1)) first--;
  while (most && isOld(end)) end++;
  let [start, stop] = block.old;
  while (start < line && !isFilled(old[start])) start++;
  while (stop > line + 1 && !isFilled(old[stop - 1])) stop--;
  return { old: [start, stop], now: [block.now[0] + first, block.now[0] + end] };
}

function wordsOf(text: string): string[] {
  return text.match(WORD) ?? [];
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
