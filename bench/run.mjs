// Runs the named benchmarks, or all, and writes each table between its marks in docs/performance.md.

import { readFileSync, writeFileSync } from "node:fs";
import { NAMES } from "./clients/index.mjs";
import { plot } from "./report.mjs";

const ALL = [
  "size",
  "calls",
  "ways",
  "crossings",
  "loopback",
  "cold",
  "memory",
  "streams",
  "download",
  "queue",
  "handlers",
  "ledger",
  "redis",
  "listing",
  "resumable",
  "crowds",
  "neighbours",
  "models",
  "tokens",
  "hedging",
  "faults",
];
const page = new URL("../docs/performance.md", import.meta.url);
const marked = (/** @type {string} */ name) => new RegExp(`(?<=<!-- ${name} -->\n)[^]*?(?=<!-- /${name} -->)`);

for (const name of process.argv.length > 2 ? process.argv.slice(2) : ALL) {
  const result = await (await import(`./${name}.mjs`)).default();
  console.log(`\n${name}\n${result}`);
  writeFileSync(
    page,
    readFileSync(page, "utf8").replace(marked(name), () => `\n${result}\n\n`),
  );
}

/** @type {(name: string) => string[][]} */
function cellsOf(name) {
  const lines = marked(name).exec(readFileSync(page, "utf8"))[0].trim().split("\n");
  return lines.slice(2).map((line) => line.split("|").slice(2, -1));
}
/** @type {(name: string, column: number) => number[]} */
const byClient = (name, column) => NAMES.map((_, row) => Number(cellsOf(name)[row]?.[column]));
/** @type {(row: number, figure: number) => number[]} */
const inCrowd = (row, figure) => (cellsOf("crowds")[row] ?? []).map((cell) => parseFloat(cell.split(",")[figure]));

const panels = [
  { title: "Done under a rate limit, %", values: inCrowd(2, 0), digits: 0 },
  { title: "Calls a job in an outage", values: inCrowd(0, 1), digits: 2 },
  { title: "Time per call in Node, µs", values: byClient("calls", 0), digits: 0 },
  { title: "Gzipped size, KB", values: byClient("size", 1), digits: 0 },
];
writeFileSync(new URL("performance.svg", page), plot(NAMES, panels));
// Peers that missed their deadline are still retrying.
process.exit(0);
