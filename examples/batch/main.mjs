import { join } from "node:path";
import { parseArgs } from "node:util";
import { ResilientFetch } from "resilient-fetch";
import { runBatch } from "./batch.mjs";
import { mockModel } from "./mock.mjs";
import { InputError, readPrompts } from "./prompts.mjs";

const USAGE = `Usage: node examples/batch/main.mjs PROMPTS.jsonl [--out FOLDER] [--concurrency 8] [--retry-failed]
It asks a mock, unless OPENAI_BASE_URL and OPENAI_MODEL are set, with OPENAI_API_KEY if that needs one.
Run it again to go on after a kill. It exits with 0 if every prompt has an answer.`;

function readArguments() {
  const options = {
    out: { type: "string" },
    concurrency: { type: "string", default: "8" },
    "retry-failed": { type: "boolean", default: false },
    help: { type: "boolean" },
  };
  try {
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    if (!values.help && positionals.length !== 1) throw new Error("Name one file of prompts.");
    if (!/^[1-9]\d{0,3}$/.test(values.concurrency)) throw new Error("--concurrency must be from 1 to 9999.");
    return { ...values, path: positionals[0] };
  } catch (error) {
    throw new InputError(`${error.message}\n${USAGE}`);
  }
}

function connect() {
  const { OPENAI_BASE_URL: baseUrl, OPENAI_MODEL: model, OPENAI_API_KEY: key } = process.env;
  if (!baseUrl) {
    console.error("OPENAI_BASE_URL is not set, so a mock will answer.");
    const client = new ResilientFetch({ endpoints: [{ baseUrl: "http://mock.invalid" }], fetch: mockModel });
    return { client, model: "mock", isMock: true };
  }
  if (!/^https?:\/\/[^?#@]+$/.test(baseUrl)) throw new InputError("OPENAI_BASE_URL must be like https://host/v1.");
  if (!model) throw new InputError("Set OPENAI_MODEL to the name of a model at OPENAI_BASE_URL.");
  const headers = key ? { authorization: `Bearer ${key.trim()}` } : {};
  return { client: new ResilientFetch({ endpoints: [{ baseUrl }], headers }), model, isMock: false };
}

async function main() {
  const { path, out, concurrency, "retry-failed": retriesFailed, help } = readArguments();
  if (help) return console.log(USAGE);
  const { client, model, isMock } = connect();
  // A line may name its own model, and the mock's answer to it must never pass for that model's.
  const prompts = readPrompts(path, model).map((it) => (isMock ? { ...it, jobId: `mock-${it.jobId}` } : it));
  const [folder, interruption] = [out ?? `${path}.out`, new AbortController()];
  process.once("SIGINT", () => interruption.abort());
  const settings = { client, folder, concurrency: Number(concurrency), retriesFailed, signal: interruption.signal };
  const { answered, failed, stopped } = await runBatch(prompts, settings);
  console.log(`${answered} answered, in ${join(folder, "answers.jsonl")}`);
  if (failed > 0)
    console.log(`${failed} failed, in ${join(folder, "failures.jsonl")}. --retry-failed asks them again.`);
  if (stopped) console.error(`${stopped} Run it again to go on.`);
  process.exitCode = answered === prompts.length ? 0 : 1;
}

await main().catch((error) => {
  if (!(error instanceof InputError || error.name === "QueueError" || error.syscall)) throw error;
  console.error(error.message);
  process.exitCode = 2;
});
