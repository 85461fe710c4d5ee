// The rules of "The fence" in docs/protocol.md, for a server that offers it.

import { isFound } from "./lookups.js";
import type { Report } from "./report.js";
import { type Applied, describe, type Seen, type Server } from "./server.js";
import { isRefusal } from "./writes.js";

const tokenIn = ({ fence }: Seen): string | undefined =>
  typeof fence === "string" && /^[a-z\d-]{1,64}$/i.test(fence) ? fence : undefined;

/** Whether the fence refused a write, and not its handler. */
const isShutOut = (answer: Seen): boolean => answer.status === 428;

export async function checkFence(server: Server, applied: Applied, report: Report): Promise<void> {
  const marked = await server.fence(applied.key);
  report.judge("fence-applied", isFound(marked), `a marked look-up of an applied key got ${describe(marked)}`);

  const unfenced = server.newKey();
  const [offer, plain] = [await server.lookUp(unfenced), await server.write(unfenced)];
  report.judge("fence-plain", !isShutOut(plain), `after a plain look-up, a write got ${describe(plain)}`);

  for (const place of ["header", "query"] as const) await checkTokens(server, place, report);

  const { remembersMs } = offer;
  const [again, ageMs] = [await server.lookUp(applied.key), Math.round(performance.now() - applied.sentAt)];
  const isTrue = typeof remembersMs === "number" && remembersMs >= 0 && (isFound(again) || ageMs > remembersMs);
  report.judge(
    "fence-memory",
    isTrue,
    `remembersMs was ${Number(remembersMs)}, and a key ${ageMs} ms old got ${describe(again)}`,
  );
}

async function checkTokens(server: Server, place: "header" | "query", report: Report): Promise<void> {
  const key = server.newKey();
  const answers = [await server.fence(key), await server.fence(key)];
  const [stale, current] = answers.map((answer) => (answer.status === 404 ? tokenIn(answer) : undefined));
  const count = new Set([stale, current].filter(Boolean)).size;
  report.judge(
    "fence-token",
    count === 2,
    `two marked look-ups got ${answers.map(describe).join(" and ")}, with ${count} tokens`,
  );
  if (!stale || !current || stale === current) return;

  async function sendLateCopy(rule: "fence-refusal" | "fence-kept", when: string, value?: string): Promise<Seen> {
    const late = await server.write(key, value ? { token: { value, place } } : {});
    const hasToken = tokenIn(late) === current;
    report.judge(
      rule,
      isShutOut(late) && hasToken,
      `${when} got ${describe(late)}, ${hasToken ? "with" : "without"} the current token`,
    );
    return late;
  }
  const late = await sendLateCopy("fence-refusal", "a write with no token");
  const hasNotice = late.headers.get("x-job-ledger") === "fence";
  report.judge("fence-notice", hasNotice, `a refusal had ${hasNotice ? "" : "no "}X-Job-Ledger: fence`);
  if (!isShutOut(late) || !isShutOut(await sendLateCopy("fence-refusal", "a write with an old token", stale))) return;

  const token = { value: current, place };
  const { refusedBody: body } = server.target;
  if (body && isRefusal(await server.write(key, { body, token }))) {
    await sendLateCopy("fence-kept", "after a refusal, a write with no token");
  }
  const resend = await server.write(key, { token });
  report.judge("fence-resend", !isShutOut(resend), `a write with the token in its ${place} got ${describe(resend)}`);
}
