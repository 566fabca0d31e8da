// Turns a file that was pasted or dropped into an attachment.
import type { Chip } from "../src/messages";

const MAX_IMAGE_BYTES = 20_000_000;
const MAX_TEXT_BYTES = 200_000;
const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/**
 * Turns an image or a text file into a chip. For any other file, or one too large, it rejects with a sentence for the
 * user.
 */
export async function chipOfFile(file: File): Promise<Chip> {
  const { name: label, type: mimeType, size } = file;
  if (IMAGE_TYPES.includes(mimeType) && size <= MAX_IMAGE_BYTES) {
    const reader = new FileReader();
    reader.readAsDataURL(file);
    await new Promise((resolve) => (reader.onloadend = resolve));
    return { label, attachment: { mimeType, data: (reader.result as string).replace(/^[^,]*,/, "") } };
  }
  const text = size <= MAX_TEXT_BYTES ? await file.text() : "";
  if (text && !text.includes("\0")) return { label, attachment: { label, text } };
  throw new Error(`${label} is neither text of up to 200 kB nor a PNG, JPEG, GIF or WebP of up to 20 MB.`);
}

/** Returns the URIs of the files that were dragged from VS Code's explorer or tabs. */
export function draggedUris(data: DataTransfer): string[] {
  const list = data.getData("application/vnd.code.uri-list") || data.getData("text/uri-list");
  return list.split(/\r?\n/).filter((line) => /^(file|vscode-remote|untitled):/.test(line));
}
