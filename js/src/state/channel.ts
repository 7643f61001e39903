// One view's requests to the kernel, and what it is waiting for. Requests go one at a time, so
// they keep their order in every host, and a busy kernel gets only the end of a drag.
import { useLayoutEffect, useMemo, useReducer } from "preact/hooks";
import { download } from "../host/files";
import { afterPaint } from "../host/paint";
import {
  type Inputs,
  listen,
  type Message,
  type Model,
  type Reply,
  type Request,
  type Result,
} from "./model";

/** The activity until the kernel reports progress. */
const WORKING = "Working";

type Host = Pick<Model<unknown>, "send" | "on" | "off">;

export class Channel {
  /** Not yet answered, oldest first. The first has been sent if it has an id. */
  pending: Message[] = [];
  /** What the kernel says that it is working on. */
  working: Inputs | null = null;
  /** Why an edit or a report was refused, and the feature that this is about, if any. */
  refusal: { text: string; feature?: number } | null = null;
  isSaving = false;
  /** The number of the result on display. */
  seen: number | undefined;
  /** Whether the open tab's content is yet to come. */
  awaitsTab = false;
  /** The number of messages from the kernel so far. */
  heard = 0;
  /** The number of rows that the explainer has sent to the model. */
  scored: number | undefined;
  private progress = "";

  constructor(
    private host: Host | null,
    private redraw: () => void,
  ) {}

  get isChanging(): boolean {
    return this.working !== null || this.pending.some(({ type }) => type !== "report");
  }

  /** Set while the page has painted the answer itself, and so waits for nothing. */
  isAhead = false;

  get activity(): string | null {
    const isWaiting = this.isSaving || this.awaitsTab || (this.isChanging && !this.isAhead);
    return isWaiting ? this.progress || WORKING : null;
  }

  request(request: Request): void {
    const last = this.pending.at(-1);
    const isOvertaken =
      last?.type === "set" && request.type === "set" && last.name === request.name;
    if (isOvertaken && !last.id) this.pending.pop();
    this.pending.push({ ...request, seen: this.seen });
    this.isSaving ||= request.type === "report";
    this.refusal = null;
    this.redraw();
    if (request.type === "set" && request.name === "threshold") afterPaint(() => this.sendNext());
    else this.sendNext();
  }

  /** Takes effect here at once, so that it works with no kernel too. */
  cancel(): void {
    this.forget();
    this.send({ type: "cancel", seen: this.seen });
  }

  /** Asks a silent kernel whether it is still there, as it is during a slow model call. */
  probe(): void {
    this.send({ type: "probe" });
  }

  receive(reply: Reply): void {
    this.heard += 1;
    if (reply.type === "result") {
      [this.progress, this.scored] = ["", (reply.result as Result).scored];
      // A refusal is about the result that was on display.
      if ((reply.result as Result).number !== this.seen) this.refusal = null;
    }
    if (reply.type === "scored") this.scored = reply.rows;
    if (reply.type === "progress") this.progress = reply.text;
    if (reply.type === "working") [this.working, this.progress] = [reply.inputs, ""];
    if (reply.type === "done" && reply.id === this.pending[0]?.id) {
      const request = this.pending.shift();
      const feature =
        request && "feature" in request && "text" in request ? request.feature : undefined;
      if (reply.refusal) this.refusal = { text: reply.refusal, feature };
      this.sendNext();
    }
    // Every view of the widget hears this reply; only the one that asked saves the file.
    if (reply.type === "report" && this.isSaving) {
      [this.isSaving, this.progress] = [false, ""];
      if (reply.refusal) this.refusal = { text: reply.refusal };
      if (reply.name && reply.html) download(reply.name, reply.html);
    }
  }

  forget(): void {
    [this.pending, this.working, this.isSaving, this.progress] = [[], null, false, ""];
    this.redraw();
  }

  private sendNext(): void {
    const [next] = this.pending;
    if (!next || next.id) return;
    next.id = String(Math.random());
    this.send(next);
  }

  private send(message: Message): void {
    try {
      this.host?.send(message);
    } catch {
      // The kernel is gone, which the view says once the request has gone unanswered.
    }
  }
}

/** Also redraws on every message, and on a change of any of `traits`. */
export function useChannel(host: Host | null, traits: string[]): Channel {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const channel = useMemo(() => new Channel(host, redraw), [host]);
  useLayoutEffect(() => {
    if (!host) return;
    redraw();
    const stops = [
      listen(host, ["msg:custom"], (reply) => channel.receive(reply)),
      listen(host, ["comm_live_update"], () => channel.forget()),
      listen(host, ["msg:custom", ...traits.map((name) => `change:${name}`)], () => redraw()),
    ];
    return () => {
      for (const stop of stops) stop();
    };
  }, [host, channel, traits]);
  return channel;
}
