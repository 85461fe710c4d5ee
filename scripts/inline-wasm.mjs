// Base64 hides byte boundaries from gzip, and text outside ASCII breaks when a bundle is served with the wrong charset.
// So common bytes become one ASCII character and the rest two. pkg-template/core/inline.ts unpacks them.

const FIRST_SYMBOL = 35;
const SYMBOLS = 92;
const ESCAPES = ["", " ", "!"];

/** These would need escaping in a string literal, or could close an inline script. */
const AVOIDED = "\\<'`";

/**
 * @param {Uint8Array} bytes
 * @returns {{ packed: string, table: number[] }}
 */
export function packBytes(bytes) {
  const counts = Array.from({ length: 256 }, () => 0);
  for (const byte of bytes) counts[byte]++;
  const commonestFirst = Array.from(counts.keys()).toSorted((a, b) => counts[b] - counts[a]);
  /** @type {string[]} */
  const spellings = [];
  const table = [];
  for (const escape of ESCAPES) {
    for (let symbol = 0; symbol < SYMBOLS; symbol++) {
      const character = String.fromCharCode(FIRST_SYMBOL + symbol);
      const byte = AVOIDED.includes(character) ? undefined : commonestFirst.shift();
      if (byte !== undefined) spellings[byte] = escape + character;
      table.push(byte ?? 0);
    }
  }
  return { packed: Array.from(bytes, (byte) => spellings[byte]).join(""), table };
}
