// Every code block of the README, CONTRIBUTING.md and docs/. Scripts are type-checked; the rest is parsed, and what a
// command names must exist. Tag a block `text` if it is output or a diagram.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { transformSync } from "esbuild";
import { testRoot } from "../support/bundle.mjs";
import { allBlocks, blocksIn, recipe, root } from "./blocks.mjs";
import { typeCheck } from "./type-check.mjs";

const SCRIPTS = ["ts", "tsx", "js", "jsx", "mjs", "cjs"];
const { scripts } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

function checkShell(code) {
  const { status, stderr } = spawnSync("bash", ["-n"], { input: code, encoding: "utf8" });
  assert.equal(status, 0, stderr);
  for (const [, name] of code.matchAll(/\bnpm run (?:-\S+ )*([\w:-]+)/g))
    assert.ok(name in scripts, `no script ${name}`);
  for (const [path] of code.matchAll(/(?<=\s)(?:bench|examples|js-tests|scripts|\.ci)\/[\w./*-]+/g)) {
    assert.ok(path.includes("node_modules") || globSync(path, { cwd: root }).length > 0, `no file ${path}`);
  }
}

/** The only TOML here is Wrangler's configuration. */
async function checkToml(code) {
  const path = join(testRoot, "build/wrangler.toml");
  mkdirSync(join(testRoot, "build"), { recursive: true });
  writeFileSync(path, code);
  (await import("wrangler")).experimental_readRawConfig({ config: path });
}

const PARSERS = {
  sh: checkShell,
  bash: checkShell,
  json: JSON.parse,
  jsonc: (code) => transformSync(`(${code}\n)`),
  toml: checkToml,
  css: (code) => assert.deepEqual(transformSync(code, { loader: "css", logLevel: "silent" }).warnings, []),
  html(code) {
    for (const [, map] of code.matchAll(/<script type="importmap">(.*?)<\/script>/gs)) JSON.parse(map);
  },
  mermaid: (code) => assert.match(code, /^(stateDiagram-v2|flowchart|sequenceDiagram)\b/),
  text() {},
};

function scriptsOf(block) {
  if (SCRIPTS.includes(block.language)) return [block];
  if (block.language !== "html") return [];
  return Array.from(block.code.matchAll(/<script(?! type="importmap")[^>]*>(.*?)<\/script>/gs), (match) => ({
    ...block,
    line: block.line + block.code.slice(0, match.index).split("\n").length - 1,
    language: "js",
    code: match[1],
  }));
}

async function complaintsAbout(blocks) {
  const complaints = [];
  for (const { page, line, language, code } of blocks.filter((block) => !SCRIPTS.includes(block.language))) {
    try {
      assert.ok(language in PARSERS, `tag it as one of: ${[...SCRIPTS, ...Object.keys(PARSERS)].join(", ")}`);
      await PARSERS[language](code);
    } catch (error) {
      complaints.push(`${page}:${line}: ${error.message}\n`);
    }
  }
  return complaints.join("") + typeCheck(blocks.flatMap(scriptsOf));
}

test("every code block in the docs holds", async () => {
  const blocks = allBlocks();
  assert.ok(blocks.length > 10);
  const complaints = await complaintsAbout(blocks);
  assert.ok(!complaints, complaints);
});

test("a wrong block of each kind is caught, at its line", async () => {
  const wrong = [
    ["ts", 'import { ResilientFetch } from "resilient-fetch"; new ResilientFetch({ deadline: 1 });'],
    ["js", 'import { retry } from "resilient-fetch";'],
    ["html", '<script type="module">client.send("/");</script>'],
    ["sh", "npm run deploy"],
    ["sh", "node examples/missing.mjs"],
    ["json", "{,}"],
    ["jsonc", '{ "a" 1 }'],
    ["toml", "name ="],
    ["css", "a { color red"],
    ["", "untagged"],
  ];
  const markdown = wrong.map(([language, code]) => `~~~${language}\n${code}\n~~~\n`).join("");
  const complaints = await complaintsAbout(blocksIn(markdown, "page"));
  const caught = new Set(Array.from(complaints.matchAll(/^page:(\d+)/gm), ([, line]) => Math.floor((line - 1) / 3)));
  assert.deepEqual(caught, new Set(wrong.keys()), complaints);
});

test("a switch on state that forgets unknown does not compile", () => {
  const code = recipe("docs/forms.md", "Handling every state");
  const complaints = typeCheck([
    { page: "whole", line: 0, language: "ts", code },
    { page: "forgetful", line: 0, language: "ts", code: code.replace('case "unknown":', "") },
  ]);
  assert.match(complaints, /^forgetful:\d+: .*"unknown".* does not satisfy the expected type 'never'/m);
  assert.doesNotMatch(complaints, /^whole/m);
});
