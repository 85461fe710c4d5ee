// Reads the code blocks of the project's Markdown, so that tests check the very text that people copy.

import assert from "node:assert/strict";
import { globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { transform } from "esbuild";
import { testRoot } from "../support/bundle.mjs";

export const root = join(testRoot, "..");

export function blocksIn(markdown, page) {
  const blocks = [];
  let heading, open;
  for (const [index, line] of markdown.split(/\r?\n/).entries()) {
    const [, indent, fence, language] = /^(\s*)(`{3,}|~{3,})\s*([^\s`]*)[^`]*$/.exec(line) ?? [];
    if (!open && fence) open = { page, line: index + 1, heading, language, code: "", indent, fence };
    else if (!open) heading = /^#+ (.*)/.exec(line)?.[1] ?? heading;
    else if (fence?.startsWith(open.fence) && !language) open = void blocks.push(open);
    else open.code += `${line.replace(open.indent, "")}\n`;
  }
  assert.ok(!open, `${page}:${open?.line}: this block is never closed`);
  return blocks;
}

const blocksOf = (page) => blocksIn(readFileSync(join(root, page), "utf8"), page);

export const allBlocks = () =>
  globSync(["README.md", "CONTRIBUTING.md", "docs/**/*.md"], { cwd: root }).toSorted().flatMap(blocksOf);

/** The first block under a heading. */
export function recipe(page, heading) {
  const block = blocksOf(page).find((candidate) => candidate.heading === heading);
  assert.ok(block, `${page} has no code under "${heading}"`);
  return block.code;
}

/** Gives the URL of a module that another process can import. */
export async function writeRecipe(page, heading) {
  const folder = join(testRoot, "build/recipes");
  const path = join(folder, `${`${page}-${heading}`.replace(/\W/g, "-")}.mjs`);
  mkdirSync(folder, { recursive: true });
  writeFileSync(path, (await transform(recipe(page, heading), { loader: "tsx", jsx: "automatic" })).code);
  return pathToFileURL(path).href;
}

export const importRecipe = async (page, heading) => import(await writeRecipe(page, heading));
