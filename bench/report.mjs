/** @type {(header: string[], rows: (string | number)[][]) => string} */
export const table = (header, rows) =>
  [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");

/** @type {(values: number[], share: number) => number} */
export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];

/** @type {(values: number[]) => number} */
export const median = (values) => quantile(values, 0.5);

/** @type {(ratios: number[]) => string} */
export function withSpread(ratios) {
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => quantile(ratios, share).toFixed(2));
  return low === high ? middle : `${middle} (${low}–${high})`;
}

/**
 * Bar charts side by side, as SVG. The first bar of each is this package's.
 * @type {(names: string[], panels: { title: string, values: number[], digits: number }[]) => string}
 */
export function plot(names, panels) {
  const [labels, width, row] = [110, 230, 24];
  const text = (/** @type {number} */ x, /** @type {number} */ y, /** @type {string} */ words) =>
    `<text x="${x}" y="${y}">${words}</text>`;
  const parts = names.map((name, index) => text(10, 55 + index * row, name));
  for (const [column, { title, values, digits }] of panels.entries()) {
    const left = labels + column * width;
    parts.push(text(left, 24, title));
    for (const [index, value] of values.entries()) {
      const length = Math.round((value / Math.max(...values)) * (width - 60));
      parts.push(
        `<rect x="${left}" y="${42 + index * row}" width="${length}" height="17" fill="${index ? "#9aa4b1" : "#0b62d6"}"/>`,
      );
      parts.push(text(left + length + 5, 55 + index * row, value.toFixed(digits)));
    }
  }
  const size = `width="${labels + panels.length * width}" height="${50 + names.length * row}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13">\n<rect ${size} fill="#fff"/>\n${parts.join("\n")}\n</svg>\n`;
}

const ROUND_MS = 40;

/** @type {(call: () => Promise<unknown>) => Promise<number>} The time of a call, over one round. */
export async function microseconds(call) {
  const start = performance.now();
  let calls = 0;
  for (; performance.now() - start < ROUND_MS; calls++) await call();
  const each = ((performance.now() - start) * 1000) / calls;
  await new Promise((resolve) => setTimeout(resolve));
  return each;
}
