import { type Bytes, sha256 } from "./bytes.js";

/** Tells one payload from another. It is stored, so it must never change. */
export function fingerprint(request: Request, body: Bytes, boundary: string | undefined): Promise<string> {
  const { pathname, search } = new URL(request.url);
  const content = boundary === undefined ? body : withoutDelimiters(body, boundary);
  return sha256(JSON.stringify([request.method, pathname + search, boundary !== undefined]), content);
}

/** The pieces between a form's delimiters. This encoding gives each byte its own character, so nothing is lost. */
function withoutDelimiters(body: Bytes, boundary: string): string {
  let text = "\r\n";
  for (let start = 0; start < body.length; start += 8192) {
    text += String.fromCharCode.apply(null, body.subarray(start, start + 8192) as unknown as number[]);
  }
  const pieces = text.split(`\r\n--${boundary}`);
  return `${pieces.map((piece) => piece.length).join()};${pieces.join("")}`;
}
