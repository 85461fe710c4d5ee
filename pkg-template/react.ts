"use client";

import type { DetailedHTMLProps, HTMLAttributes } from "react";
import type { NextEvent, ResilientStatusElement } from "./element.js";

export { useJobStatus } from "./react/use-job-status.js";
export { type QueueView, useQueue } from "./react/use-queue.js";
export { type Sender, useSend } from "./react/use-send.js";
export { type Streamer, useStream } from "./react/use-stream.js";
export { type Submitter, useSubmission } from "./react/use-submission.js";

interface StatusProps
  extends
    DetailedHTMLProps<HTMLAttributes<ResilientStatusElement>, ResilientStatusElement>,
    Partial<Pick<ResilientStatusElement, "status" | "job" | "messages">> {
  locale?: string | undefined;
  action?: string | undefined;
  "onresilient-next"?: ((event: NextEvent) => void) | undefined;
}

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "resilient-status": StatusProps;
    }
  }
}
