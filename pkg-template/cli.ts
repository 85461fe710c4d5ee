#!/usr/bin/env node
// `npx resilient-fetch check`.

import process from "node:process";
import { HELP, type Invocation, readArguments, type Target } from "./check/arguments.js";
import { checkFence } from "./check/fence.js";
import { checkLookups, offersFence } from "./check/lookups.js";
import { asText, Report, type Summary } from "./check/report.js";
import { Server, Untestable } from "./check/server.js";
import { checkDoubt, checkRefusal, checkWrites } from "./check/writes.js";

async function check(target: Target): Promise<Summary> {
  const [server, report] = [new Server(target), new Report()];
  try {
    const applied = await checkWrites(server, report);
    if (target.refusedBody) await checkRefusal(server, target.refusedBody, report);
    if (target.failingBody) await checkDoubt(server, target.failingBody, report);
    if (target.lookup && offersFence(await checkLookups(server, applied, report)))
      await checkFence(server, applied, report);
    return report.summary(undefined);
  } catch (error) {
    if (error instanceof Untestable) return report.summary(error.message);
    throw error;
  }
}

/** Gives the exit code. */
async function main(args: string[]): Promise<number> {
  let invocation: Invocation;
  try {
    invocation = readArguments(args);
  } catch (error) {
    console.error(`resilient-fetch: ${(error as Error).message.replace("resilient-fetch: ", "")}\n\n${HELP}`);
    return 2;
  }
  if (invocation.kind === "help") return (console.log(HELP), 0);
  const { target, asJson } = invocation;
  // Without the query, which may hold a credential.
  const warning = `This makes real writes: about ten that take effect, all at ${target.url.origin}${target.url.pathname}\n`;
  console[asJson ? "error" : "log"](warning);
  const summary = await check(target);
  console.log(asJson ? JSON.stringify(summary, undefined, 2) : asText(summary));
  return summary.passed ? 0 : 1;
}

process.exitCode = await main(process.argv.slice(2));
