// Enough of an assertion library for the cases, which run where there is no node:assert.

function show(value: unknown): string {
  if (value instanceof Uint8Array || value instanceof Set) return show([...value]);
  if (Array.isArray(value)) return `[${value.map(show).join(", ")}]`;
  if (typeof value !== "object" || !value) return typeof value === "string" ? JSON.stringify(value) : String(value);
  const entries = Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1));
  return `{ ${entries.map(([name, member]) => `${name}: ${show(member)}`).join(", ")} }`;
}

const brief = (text: string): string => (text.length > 400 ? `${text.slice(0, 400)}...` : text);

export function same(actual: unknown, expected: unknown, about?: string): void {
  const [got, wanted] = [show(actual), show(expected)];
  if (got !== wanted)
    throw new Error(`${about ? `for ${about}, ` : ""}expected ${brief(wanted)}, but got ${brief(got)}`);
}

export function matches(text: string, pattern: RegExp): void {
  if (!pattern.test(text)) throw new Error(`expected ${pattern}, but got ${brief(show(text))}`);
}

export async function isMistake(pending: Promise<unknown>, pattern: RegExp): Promise<void> {
  matches(String(await pending.then(() => "no error", String)), new RegExp(`^TypeError: .*${pattern.source}`));
}
