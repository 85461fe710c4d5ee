// `admin`. A case minds only its own user's jobs, so the ledger may hold others.

import { admin, type AdminJob, type Ledger, type ListOptions } from "../../server.js";
import type { ObjectNamespace } from "../../workers/platform.js";
import { type AnyLedger, booked, fails, gate, type Options, shown, sleep, stateOf, type User } from "./actors.js";
import type { Cases } from "./case.js";
import { isMistake, matches, same } from "./expect.js";
import { fence, withToken } from "./fence-cases.js";
import { newUser } from "./new-user.js";

const FAILED = { state: "failed" } as const;
const SUCCEEDED = { state: "succeeded" } as const;

const labelled = (user: User): Options => ({ label: user.options.scope });
const isOwn = (user: User, job: AdminJob): boolean => job.label === user.options.scope;
const namesOf = (jobs: AdminJob[]): unknown[] => jobs.map(({ jobId }) => jobId);

async function listAll(user: User, options?: ListOptions): Promise<AdminJob[]> {
  const all: AdminJob[] = [];
  for (let cursor: string | undefined; ;) {
    const page = await admin(user.ledger).list({ ...options, cursor });
    all.push(...page.jobs);
    if (!(cursor = page.cursor)) return all;
  }
}

const inDoubt = async (user: User): Promise<AdminJob[]> => (await listAll(user)).filter((job) => isOwn(user, job));

/** Leaves a job in doubt under each key, in order, and gives their ids. */
async function throwIn(user: User, keys: string[], options?: Options): Promise<string[]> {
  for (const key of keys) await user.post(key, fails, { ...labelled(user), ...options }).then(() => sleep(3));
  const jobs = await inDoubt(user);
  same(namesOf(jobs), keys);
  return jobs.map(({ id }) => id);
}

/** The ledger, for a process whose renewals never arrive. To the others it has died. */
function withoutRenewals(ledger: AnyLedger): AnyLedger {
  if ("open" in ledger) {
    const open: Ledger["open"] = async (place) => {
      const slot = await ledger.open(place);
      return { carryOut: async (order, body) => (order.command === "renew" ? {} : slot.carryOut(order, body)) };
    };
    return { ...ledger, open };
  }
  const get: ObjectNamespace["get"] = (id) => ({
    async fetch(url, init: { body: Blob }) {
      const isRenewal = (await init.body.text()).includes('"command":"renew"');
      return isRenewal ? new Response("{}\n") : ledger.get(id).fetch(url, init as never);
    },
  });
  return { idFromName: (name) => ledger.idFromName(name), get };
}

export const ADMIN_CASES: Cases = {
  async "a job in doubt is listed with what tells whose it is, and outlives ttlMs"(user) {
    const [key, label] = ["'); <b>--", { guest: "o'brien\0 🛏", scope: user.options.scope }];
    await user.post(key, fails, { path: "/book/%3Cb%3E?secret=1", label, ttlMs: 1 });
    await user.post("applied", booked, { label });
    await user.post("refused", () => new Response("", { status: 400 }), { label });
    await sleep(20);
    const jobs = await listAll(user, { scope: user.options.scope });
    const facts = jobs.map(({ id: _id, startedAt, ...rest }) => ({
      ...rest,
      isRecent: Math.abs(Date.now() - startedAt!) < 600_000,
    }));
    same(facts, [{ jobId: key, state: "unknown", method: "POST", path: "/book/%3Cb%3E", label, isRecent: true }]);
    same(
      (await listAll(user)).filter(({ id }) => id === jobs[0]!.id),
      jobs,
    );
    same([await stateOf(user.post(key, booked, { path: "/book/%3Cb%3E?secret=1" })), user.runs], [[502, "unknown"], 3]);
  },

  async "a job in doubt can be settled after ttlMs, and its repeats then get the verdict"(user) {
    const [id] = await throwIn(user, ["a"], { ttlMs: 1 });
    await sleep(20);
    same([await stateOf(user.post("a")), namesOf(await inDoubt(user))], [[502, "unknown"], ["a"]]);
    same(await admin(user.ledger).settle(id!, SUCCEEDED), true);
    await sleep(20);
    same([await stateOf(user.post("a")), user.runs], [[204, "succeeded"], 1]);
  },

  async "a job in doubt is forgotten after keepUnknownMs"(user) {
    await user.post("a", fails, { ...labelled(user), keepUnknownMs: 1 });
    await sleep(20);
    same([await inDoubt(user), (await user.post("a")).status], [[], 201]);
  },

  async "pages come oldest first, across scopes, and lose nothing when jobs are settled between them"(user) {
    const keys = Array.from({ length: 30 }, (_, index) => `${(index * 7) % 30}`);
    const scopes = [user.options.scope, crypto.randomUUID()];
    for (const [index, key] of keys.entries()) {
      await user.post(key, fails, { ...labelled(user), scope: scopes[index % 2] }).then(() => sleep(3));
    }
    const ofOneScope = await listAll(user, { scope: scopes[0], limit: 4 });
    same(
      namesOf(ofOneScope),
      keys.filter((_, index) => index % 2 === 0),
    );
    const whole = await admin(user.ledger).list({ scope: scopes[0], limit: 15 });
    same([whole.jobs.length, "cursor" in whole], [15, false]);
    const seen: AdminJob[] = [];
    let cursor: string | undefined;
    do {
      const page = await admin(user.ledger).list({ limit: 7, cursor });
      same(page.jobs.length === 7 || (page.jobs.length < 7 && !page.cursor), true, "a page's size");
      const own = page.jobs.filter((job) => isOwn(user, job));
      for (const { id } of own) same(await admin(user.ledger).settle(id, SUCCEEDED), true);
      seen.push(...own);
      cursor = page.cursor;
    } while (cursor);
    same([namesOf(seen), await inDoubt(user)], [keys, []]);
  },

  async "a running job is pending and cannot be settled, until its process falls silent"(user) {
    const [tools, { scope }, healthy, slow] = [admin(user.ledger), user.options, gate(), gate()];
    const silent = newUser(withoutRenewals(user.ledger), { scope, leaseMs: 200 });
    const answers = [
      user.post("healthy", healthy.work, labelled(user)),
      silent.post("slow", slow.work, labelled(user)),
    ];
    try {
      await Promise.all([healthy.started, slow.started]);
      let jobs: AdminJob[] = [];
      for (let tries = 0; jobs.length === 0 && tries < 100; tries++) jobs = await sleep(100).then(() => inDoubt(user));
      const { jobs: pending } = await tools.list({ state: "pending", scope });
      same([namesOf(jobs), namesOf(pending), pending[0]?.state], [["slow"], ["healthy"], "pending"]);
      same([await tools.settle(pending[0]!.id, FAILED), await tools.settle(jobs[0]!.id, FAILED)], [false, true]);
    } finally {
      for (const { go } of [healthy, slow]) go();
    }
    await Promise.all(answers);
    matches(silent.errors.join(), /settled/);
    same([(await user.status("healthy")).status, (await user.status("slow")).status, user.errors], [200, 404, []]);
  },

  async "a job that is settled as succeeded replays the operator's response, less its credentials"(user) {
    const [ids, tools] = [await throwIn(user, ["a", "bare"], { ttlMs: 1 }), admin(user.ledger)];
    const response = new Response("paid", { status: 201, headers: { location: "/7", "set-cookie": "a=b" } });
    await isMistake(tools.settle(ids[0]!, { ...SUCCEEDED, response: new Response("", { status: 402 }) }), /status/);
    same(
      [await tools.settle(ids[0]!, { ...SUCCEEDED, response }), await tools.settle(ids[1]!, SUCCEEDED)],
      [true, true],
    );
    await sleep(20);
    const replay = await user.post("a");
    same([replay.headers.get("location"), replay.headers.get("set-cookie")], ["/7", null]);
    same(
      [await shown(replay), await shown(user.status("a"))],
      [
        [201, "succeeded", "paid"],
        [200, "succeeded", "paid"],
      ],
    );
    same(
      [await stateOf(user.post("bare")), (await user.post("a", booked, { body: "room 2" })).status],
      [[204, "succeeded"], 422],
    );
    same([await tools.settle(ids[0]!, FAILED), await inDoubt(user), user.runs], [false, [], 2]);
  },

  async "a job that is settled as failed is free, and its late copies are shut out"(user) {
    const before = await fence(user, "a");
    const [id] = await throwIn(user, ["a"], withToken(before));
    same(await stateOf(user.status("a§")), [502, "unknown"]);
    same(await admin(user.ledger).settle(id!, FAILED), true);
    for (const late of [{}, withToken(before)]) same((await user.post("a", booked, late)).status, 428);
    same((await user.post("a", booked, { ...withToken(await fence(user, "a")), body: "room 2" })).status, 201);
  },

  async "of operators who settle one job at once, one wins"(user) {
    const [id] = await throwIn(user, ["a"]);
    const verdicts = Array.from({ length: 8 }, (_, index) => (index % 2 ? FAILED : SUCCEEDED));
    const results = await Promise.all(verdicts.map((verdict) => admin(user.ledger).settle(id!, verdict)));
    same(results.filter(Boolean).length, 1);
    same((await user.status("a")).status, verdicts[results.indexOf(true)] === FAILED ? 404 : 200);
  },

  async "work of once that is in doubt is listed under its key, and can be settled either way"(user) {
    const keys: string[] = [];
    for (const name of ["done", "undone"])
      await user.once(name, ({ key }) => (keys.push(key), fails()), labelled(user)).then(() => sleep(3));
    const jobs = await listAll(user, { scope: user.options.scope });
    same([namesOf(jobs), namesOf(await inDoubt(user))], [keys, keys]);
    await admin(user.ledger).settle(jobs[0]!.id, { ...SUCCEEDED, response: Response.json({ booking: 7 }) });
    await admin(user.ledger).settle(jobs[1]!.id, FAILED);
    same([(await user.once("done", fails)).value, (await user.once("undone", () => 8)).value], [{ booking: 7 }, 8]);
  },

  async "passes at once give each job to one judge, and the next pass leaves it alone"(user) {
    await throwIn(user, ["succeeded", "failed", "undecided", "throws"]);
    const [judged, errors]: [unknown[], unknown[]] = [[], []];
    function judge(job: AdminJob) {
      if (!isOwn(user, job)) return undefined;
      judged.push(job.jobId);
      return job.jobId === "throws" ? fails() : [SUCCEEDED, FAILED].find(({ state }) => state === job.jobId);
    }
    const pass = () => admin(user.ledger, { onError: (error) => errors.push(error) }).reconcile(judge);
    const counts = await Promise.all([pass(), pass(), pass()]);
    same([counts.reduce((sum, { settled }) => sum + settled, 0), await pass()], [2, { seen: 0, settled: 0 }]);
    same([judged.toSorted(), errors.length], [["failed", "succeeded", "throws", "undecided"], 1]);
    same(namesOf(await inDoubt(user)), ["undecided", "throws"]);
  },

  async "an id or a cursor that list did not give changes nothing"(user) {
    const [[id], tools] = [await throwIn(user, ["a"]), admin(user.ledger)];
    for (const wrong of ["", "a", "\0", "' OR 1=1 --", "0".repeat(64), `${"0".repeat(64)}.a`, `${id}x`]) {
      same(await tools.settle(wrong, FAILED), false, wrong);
    }
    for (const [name, wrong] of Object.entries({ cursor: "1.\0", state: "failed", limit: 0, scope: "", stat: 1 })) {
      await isMistake(tools.list({ [name]: wrong }), new RegExp(`"${name}"`));
    }
    await isMistake(tools.settle(id!, { state: "unknown" } as never), /verdict/);
    same((await inDoubt(user)).length, 1);
  },
};
