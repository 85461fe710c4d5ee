// The manual is read in node_modules too, so its links must hold in the packed package.

import assert from "node:assert/strict";
import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join, matchesGlob } from "node:path";
import { test } from "node:test";
import { root } from "./blocks.mjs";

const read = (path) => readFileSync(join(root, path), "utf8");
const proseOf = (page) => read(page).replace(/^```.*?^```/gms, "");
const anchorOf = (heading) => heading.toLowerCase().replace(/[^\w -]/g, "");
const anchorsOf = (page) =>
  Array.from(proseOf(page).matchAll(/^#+ (.*)/gm), ([, heading]) => anchorOf(heading).replaceAll(" ", "-"));

const linksOf = (page) =>
  Array.from(proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g), ([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  }));

const guides = globSync("docs/*.md", { cwd: root });
const links = ["README.md", "CHANGELOG.md", ...guides].flatMap(linksOf);

test("every link leads to a file, and to a heading in it", () => {
  const holds = ({ target, anchor }) =>
    existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor));
  assert.deepEqual(
    links.filter((link) => !holds(link)),
    [],
  );
});

test("the manual links to nothing that the tarball lacks", () => {
  const shipped = ["README.md", ...JSON.parse(read("package.json")).files];
  assert.deepEqual(
    links.filter(({ target }) => !shipped.some((pattern) => matchesGlob(target, pattern))),
    [],
  );
});

test("the README leads to every page", () => {
  const listed = new Set(linksOf("README.md").map(({ target }) => target));
  assert.deepEqual(new Set(guides).difference(listed), new Set());
});
