import { test } from "node:test";
import { check } from "../runtimes/check.mjs";
import { output } from "../support/child.mjs";

for (const library of ["Next.js", "Next.js's edge runtime", "MSW"]) {
  for (const order of ["before", "after"]) {
    test(`the core scenarios pass with the globals of ${library}, set ${order} the import`, (t) =>
      check(t, async (...urls) =>
        JSON.parse(await output(process.execPath, ["toolchains/fixtures/globals/main.mjs", library, order, ...urls])),
      ));
  }
}
