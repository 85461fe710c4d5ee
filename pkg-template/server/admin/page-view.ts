// The HTML of the operator's page. It has no script, and loads nothing.

import { Html, html } from "./html.js";
import type { AdminJob, JobPage } from "./jobs.js";
import { STYLE } from "./page-style.js";

export const NOTICES = {
  succeeded: "Settled as done. A repeat or a look-up now gets that answer.",
  failed: "Settled as not done. The job can be sent again.",
  unchanged: "Nothing was changed: that job is no longer in doubt. Someone else may have settled it.",
} as const;

export type Notice = keyof typeof NOTICES;

const TABS = {
  unknown: {
    name: "In doubt",
    about: "These handlers broke off, and may have acted. Check your own records, then settle each job. Oldest first.",
    none: "No job is in doubt.",
  },
  pending: {
    name: "Running",
    about: "These handlers are still at work. One that falls silent moves to the jobs in doubt. Oldest first.",
    none: "No job is running.",
  },
};

interface Listing extends JobPage {
  readonly state: AdminJob["state"];
  readonly notice: Notice | undefined;
  /** Epoch milliseconds. */
  readonly now: number;
  /** This page, with these parameters changed. An empty one is left out. */
  linkTo(change: Record<string, string>): string;
}

export function jobsView(listing: Listing): Response {
  const { jobs, cursor, state, notice, linkTo } = listing;
  const tabs = Object.entries(TABS).map(
    ([name, tab]) =>
      html`<a href="${linkTo({ state: name, cursor: "" })}" ${name === state && html`aria-current="page"`}
        >${tab.name}</a
      >`,
  );
  const main = html`<nav aria-label="State">${tabs}</nav>
    ${notice && html`<p class="box" role="status">${NOTICES[notice]}</p>`}
    ${
      jobs.length === 0
        ? html`<p class="box">${TABS[state].none}</p>`
        : html`<p class="soft">${TABS[state].about}</p>
            <ol>
              ${jobs.map((job) => jobView(job, listing))}
            </ol>`
    }
    ${cursor && html`<p><a href="${linkTo({ cursor })}" rel="next">Newer jobs</a></p>`}`;
  return documentOf(200, main, {});
}

export function messageView(status: number, message: string, headers: Record<string, string> = {}): Response {
  const way = status !== 403 && html`<p><a href="?">Back to the list</a></p>`;
  return documentOf(
    status,
    html`<p class="box" role="status">${message}</p>
      ${way}`,
    headers,
  );
}

function jobView(job: AdminJob, { now, linkTo }: Listing): Html {
  const { jobId, method, path, label, startedAt } = job;
  const title = path !== undefined ? `${method} ${path}` : jobId !== undefined ? "once" : "A key of an earlier release";
  return html`<li>
    <h2>${title}</h2>
    <dl>
      <dt>Started</dt>
      <dd>${startedAt ? timeView(startedAt, now) : "Not recorded"}</dd>
      ${
        label !== undefined &&
        html`<dt>Label</dt>
          <dd>${labelView(label)}</dd>`
      }
      <dt>${jobId === undefined ? "Row" : "Job id"}</dt>
      <dd><code>${jobId ?? job.id}</code></dd>
    </dl>
    ${job.state === "unknown" && formView(job, linkTo({}))}
  </li>`;
}

/** An object has a line for each member. */
function labelView(label: unknown): Html[] {
  const textOf = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
  const isRecord = typeof label === "object" && label !== null && !Array.isArray(label);
  const lines = isRecord ? Object.entries(label).map(([name, value]) => `${name}: ${textOf(value)}`) : [textOf(label)];
  return lines.map((line) => html`<div><code>${line}</code></div>`);
}

function formView({ id }: AdminJob, action: string): Html {
  return html`<details>
    <summary>Settle this job</summary>
    <form method="post" action="${action}">
      <input type="hidden" name="id" value="${id}" />
      <fieldset>
        <legend>What happened?</legend>
        <label class="choice">
          <input type="radio" name="verdict" value="succeeded" required />
          <span>It was done <small>The user is told so, and it never runs again.</small></span>
        </label>
        <label class="choice">
          <input type="radio" name="verdict" value="failed" required />
          <span>It was not done <small>The user can send it again, and it then runs.</small></span>
        </label>
      </fieldset>
      <label class="answer">
        The answer that repeats get <small>Optional. JSON, as the handler would have given it.</small>
        <textarea name="answer" rows="2" spellcheck="false"></textarea>
      </label>
      <label class="choice">
        <input type="checkbox" name="confirmed" required />
        <span>I have checked this. It cannot be undone.</span>
      </label>
      <button>Settle</button>
    </form>
  </details>`;
}

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
  ["second", 1000],
] as const;

function timeView(at: number, now: number): Html {
  const ageMs = Math.max(now - at, 0);
  const [unit, ms] = UNITS.find(([, span]) => ageMs >= span) ?? UNITS[3];
  const [age, stamp] = [
    new Intl.RelativeTimeFormat("en").format(-Math.floor(ageMs / ms), unit),
    new Date(at).toISOString(),
  ];
  return html`${age} <small><time datetime="${stamp}">${stamp.slice(0, 10)} ${stamp.slice(11, 19)} UTC</time></small>`;
}

function documentOf(status: number, main: Html, headers: Record<string, string>): Response {
  const nonce = crypto.randomUUID();
  const { source } = html`<!doctype html>
    <html lang="en">
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <title>Unsettled jobs</title>
      ${new Html(`<style nonce="${nonce}">${STYLE}</style>`)}
      <main>
        <h1>Unsettled jobs</h1>
        ${main}
      </main>
    </html>`;
  const policy = `default-src 'none'; style-src 'nonce-${nonce}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'`;
  return new Response(source, {
    status,
    headers: {
      "content-type": "text/html; charset=utf-8",
      "cache-control": "no-store",
      "content-security-policy": policy,
      // With `no-referrer`, a browser would send its form's `Origin` as `null`.
      "referrer-policy": "same-origin",
      ...headers,
    },
  });
}
