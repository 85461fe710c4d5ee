// Lays a value of any shape out as numbers and one string, which src/web/convert.rs reads back. To walk it from Rust
// would take ten calls for each field.

/** `Tag` in src/web/convert.rs. A number is followed by itself, and a text, list or map by its length. */
const [ABSENT, NULL, FALSE, TRUE, NUMBER, TEXT, LIST, MAP, FUNCTION, OPAQUE] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];

// What is copied is bounded, as much of it comes from servers.
const MAX_DEPTH = 9;
const MAX_VALUES_PER_DEPTH = 4096;
const MAX_TEXT_LENGTH = 65_536;

export interface Flat {
  readonly numbers: number[];
  /** Each text and each key, with a space after it. */
  text: string;
}

/** It throws only if a getter does. */
export function flatten(root: unknown): Flat {
  const flat: Flat = { numbers: [], text: "" };
  const { numbers } = flat;
  /** Each depth has its own budget, so that a huge value cannot crowd out the fields beside it. */
  const spent: number[] = [];

  function addText(text: string): void {
    numbers.push(text.length);
    flat.text += `${text} `;
  }

  function add(value: unknown, depth: number): unknown {
    if (typeof value === "string") return (numbers.push(TEXT), addText(value.slice(0, MAX_TEXT_LENGTH)));
    if (typeof value === "number") return numbers.push(NUMBER, value);
    if (typeof value === "boolean") return numbers.push(value ? TRUE : FALSE);
    if (typeof value === "function") return numbers.push(FUNCTION);
    if (value === undefined || value === null) return numbers.push(value === null ? NULL : ABSENT);
    // Unlike `instanceof`, the tag knows a plain object from another realm, such as a test runner's.
    const keys = Object.prototype.toString.call(value) === "[object Object]" ? Object.keys(value) : undefined;
    if (depth === MAX_DEPTH || !(keys ?? Array.isArray(value))) return numbers.push(OPAQUE);

    const count = Math.min((keys ?? (value as unknown[])).length, MAX_VALUES_PER_DEPTH - (spent[depth] ??= 0));
    spent[depth] += count;
    numbers.push(keys ? MAP : LIST, count);
    for (let index = 0; index < count; index++) {
      if (keys) addText(keys[index]!);
      add((value as Record<string | number, unknown>)[keys?.[index] ?? index], depth + 1);
    }
    return undefined;
  }

  add(root, 0);
  return flat;
}
