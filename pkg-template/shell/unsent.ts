// How a call stands before it reaches the core, and ends if it never does. The catalogues of sentences are in the core too.

import { languageOf } from "../messages/language.js";
import { errorFor, noteAbort } from "../outcome.js";
import type { ClientOptions } from "../types/options.js";
import type { Outcome, Status } from "../types/status.js";

const SENTENCES = {
  en: {
    unloaded:
      "This page couldn't load all of its code, so nothing was sent just now. Check your connection, or reload the page.",
    waiting: "Getting ready…",
    aborted: "It was stopped before anything was sent.",
  },
  vi: {
    unloaded: "Trang chưa tải được đủ mã nên vừa rồi chưa gửi gì. Hãy kiểm tra kết nối hoặc tải lại trang.",
    waiting: "Đang chuẩn bị…",
    aborted: "Đã dừng trước khi gửi.",
  },
  th: {
    unloaded: "หน้านี้โหลดโค้ดไม่ครบ จึงยังไม่ได้ส่งข้อมูลในครั้งนี้ โปรดตรวจสอบการเชื่อมต่อหรือโหลดหน้าใหม่",
    waiting: "กำลังเตรียม…",
    aborted: "หยุดก่อนส่งแล้ว",
  },
};

export function waitingStatus(jobId: string, { locale, messages }: ClientOptions): Status {
  const message = messages?.["phase.other"] ?? SENTENCES[languageOf(locale)].waiting;
  return Object.freeze({ jobId, state: "pending", phase: "waiting", next: "wait", attempts: 0, message });
}

/** Why the call stopped waiting. */
export type Cause =
  | { readonly kind: "deadline" }
  | { readonly kind: "refusal" | "mistake"; readonly error: Error }
  | { readonly kind: "abort"; readonly reason: unknown; readonly isAboutEarlierJob: boolean };

export class Unsent {
  readonly status: Status;
  readonly outcome: Outcome;
  /** What `fetch` rejects with. */
  readonly error: unknown;

  constructor(cause: Cause, options: ClientOptions) {
    const { stoppedBy, ...verdict } = verdictOn(cause, options);
    const jobId = options.jobId ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.status = Object.freeze({ jobId, attempts: 0, ...verdict });
    this.outcome = Object.freeze({ ...this.status, stoppedBy, possiblyBilled: 0, history: Object.freeze([]) });
    this.error =
      cause.kind === "abort" ? cause.reason : cause.kind === "mistake" ? cause.error : errorFor(this.outcome);
    if (cause.kind === "abort") noteAbort(cause.reason, this.outcome);
  }
}

type Verdict = Pick<Outcome, "state" | "reason" | "next" | "message" | "providerCode"> & { stoppedBy: string };

const IN_DOUBT = { state: "unknown", next: "check_status" } as const;

function verdictOn(cause: Cause, { jobId, locale, messages }: ClientOptions): Verdict {
  const { unloaded, aborted } = SENTENCES[languageOf(locale)];
  if (cause.kind === "abort") {
    const verdict = cause.isAboutEarlierJob ? IN_DOUBT : ({ state: "cancelled", next: "none" } as const);
    return { ...verdict, message: aborted, stoppedBy: "abort" };
  }
  const stoppedBy = cause.kind === "deadline" ? "deadline" : "not_retryable";
  if (cause.kind === "mistake") {
    return { state: "failed", reason: "invalid_request", next: "fix_request", message: cause.error.message, stoppedBy };
  }
  return {
    // An id of the caller's may have been sent before, and only the core can find out.
    ...(jobId === undefined ? { state: "failed", next: "try_later" } : IN_DOUBT),
    reason: "network",
    providerCode: "core_not_loaded",
    message: cause.kind === "deadline" ? messages?.["reason.network"] || unloaded : cause.error.message,
    stoppedBy,
  };
}
