// A booking API in front of a hotel system that does not de-duplicate.

import { ResilientFetch } from "resilient-fetch";
import { consumeBatch, idempotent, proxy, type QueueBatch } from "resilient-fetch/workers";
import type { Context, Env, Mail } from "./env.js";

const client = new ResilientFetch({ deadlineMs: 20_000 });

export function book(request: Request, env: Env, ctx: Context, user: string): Promise<Response> {
  const handler = async (once: Request): Promise<Response> => {
    const response = await proxy(client, once, `${env.HOTEL_URL}/bookings`, {
      headers: { authorization: `Bearer ${env.HOTEL_KEY}` },
      scope: user,
    });
    // The booking stands whatever becomes of its mail, so that must not throw here.
    if (response.status === 201) ctx.waitUntil(confirm(response.clone(), env, user));
    return response;
  };
  return idempotent(env.LEDGER, request, handler, { scope: user, ctx });
}

async function confirm(response: Response, env: Env, user: string): Promise<void> {
  const { id } = (await response.json()) as { id: string };
  await env.MAIL.send({ user, booking: id });
}

export function findBooking(jobId: string, env: Env, user: string): Promise<Response> {
  return idempotent.status(env.LEDGER, jobId, { scope: user });
}

export function sendMail(batch: QueueBatch<Mail>, env: Env): Promise<void> {
  return consumeBatch(batch, {
    client,
    ledger: env.LEDGER,
    request: (mail) => ({
      url: `${env.MAIL_URL}/send`,
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(mail),
      jobId: `confirm-${mail.booking}`,
    }),
    deadLetter: (letter) => env.DEAD_MAIL.send(letter),
  });
}
