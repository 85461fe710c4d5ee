// Batches of prompts, the limits that they meet, and the figures that this client must reach on them.

import { anthropic, gemini, oneAtATime, openAi } from "./providers.mjs";

/** @typedef {(low: number, high: number) => number} Between */
/**
 * @typedef {import("./providers.mjs").Usage & { kind: "short" | "long" | "no quota" | "too large", content: unknown,
 *   cost?: number, startsAt?: number }} Prompt
 */
/**
 * @typedef {object} Batch
 * @property {string} title
 * @property {number} jobs
 * @property {number} [workers] Each takes the next job. With none, each job starts at its own time.
 * @property {(seed: number) => import("./providers.mjs").Provider} provider
 * @property {(prompt: Prompt, between: Between, index: number) => Partial<Prompt>} [change] From the usual prompt.
 * @property {{ tokens?: number, requests?: number, gap?: number }} told What the bucket is told.
 * @property {import("resilient-fetch").RateLimit} [rateLimit]
 * @property {{ calls: number, share?: number, addedMs?: number, longSeconds?: number }} required With no job lost.
 */

const english = (/** @type {number} */ tokens) => "word ".repeat(tokens * 0.8);

/** @type {(between: Between) => Prompt} One in ten is long, at random. */
export function usualPrompt(between) {
  const kind = between(0, 10) < 1 ? "long" : "short";
  const input = kind === "long" ? 3000 : Math.round(between(100, 300));
  const content = english(input * between(0.9, 1.1));
  return { kind, content, input, maxTokens: 100, output: between(20, 100), takes: between(0.3, 0.8) };
}

const PHOTO = [{ type: "image", source: { type: "base64", data: "/9j/4AAQ".repeat(25_000) } }];

/** @type {Batch[]} */
export const BATCHES = [
  {
    title: "OpenAI, 90,000 tokens",
    jobs: 1000,
    workers: 30,
    provider: () => openAi({ tokens: 90_000, requests: 3500 }),
    told: { tokens: 90_000, requests: 3500 },
    required: { calls: 1.05, share: 0.96, longSeconds: 20 },
  },
  {
    title: "OpenAI, 90,000 tokens and 500 requests, all at once",
    jobs: 800,
    provider: () => openAi({ tokens: 90_000, requests: 500 }),
    told: { tokens: 90_000, requests: 500 },
    required: { calls: 2.25, share: 0.96 },
  },
  {
    title: "Anthropic, 40,000 in: Japanese text, and 200 KB photos",
    jobs: 400,
    workers: 30,
    provider: () => anthropic({ input: 40_000, output: 16_000, requests: 1000 }),
    change: ({ kind, input }, between) =>
      kind === "long" ? { input: 1620, content: PHOTO } : { content: "語".repeat(input * between(0.8, 1.4)) },
    told: { tokens: 40_000, requests: 1000 },
    required: { calls: 1.05, share: 0.95 },
  },
  {
    title: "Anthropic, 16,000 out: slow answers, `max_tokens` 4,096",
    jobs: 250,
    workers: 30,
    provider: () => anthropic({ input: 80_000, output: 16_000, requests: 1000 }),
    change({ kind }, between) {
      const output = kind === "long" ? 1500 : between(200, 700);
      return { input: 200, content: english(200), maxTokens: 4096, output, takes: 0.02 * output };
    },
    told: { tokens: 16_000, requests: 1000 },
    required: { calls: 1.12, share: 0.94 },
  },
  {
    title: "Gemini, 50,000 in, no headers; two jobs have no quota",
    jobs: 500,
    workers: 30,
    provider: () => gemini(50_000),
    change: (_prompt, _between, index) => (index % 250 === 100 ? { kind: "no quota" } : {}),
    told: { tokens: 50_000 },
    required: { calls: 1.08, share: 0.9 },
  },
  {
    title: "Declared `rateLimit` and `cost`, no headers; three jobs are too large",
    jobs: 700,
    workers: 30,
    provider: () => openAi({ tokens: 60_000, requests: 60 }, "nothing"),
    change(prompt, between, index) {
      const kind = index >= 600 ? "short" : index % 200 === 100 ? "too large" : prompt.kind;
      const cost = index >= 600 ? 10 : kind === "short" ? between(400, 1000) : kind === "long" ? 9000 : 70_000;
      return { kind, cost, input: cost, maxTokens: 1, content: "Go on." };
    },
    told: { tokens: 60_000, requests: 60 },
    rateLimit: { tokensPerMinute: 60_000, perMinute: 60 },
    required: { calls: 1.02, share: 0.8 },
  },
  {
    title: "No limit is near; headers are ample, absent or junk",
    jobs: 900,
    provider: (seed) =>
      openAi({ tokens: 30e6, requests: 30_000 }, /** @type {const} */ (["truly", "nothing", "junk"])[seed % 3]),
    change: (_, between, index) => ({ maxTokens: 16_000, startsAt: index < 300 ? 0 : between(0, 30) }),
    told: { tokens: 30e6, requests: 30_000 },
    required: { calls: 1, addedMs: 5 },
  },
  {
    title: "12 requests: one in any 5 s, with true waits",
    jobs: 40,
    provider: () => oneAtATime(5),
    change: (_, between) => ({ startsAt: between(0, 20) }),
    told: { gap: 5 },
    required: { calls: 2.2, share: 0.93 },
  },
];
