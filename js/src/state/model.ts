// What passes between the kernel and the page. Mirrors anchors_widget/widget.
import type { FindingsView, SummaryView as Overview, PathPart, View } from "../description";

export type Section =
  "features" | "flips" | "holds" | "help" | "warnings" | "facts" | "conditions" | "changes";

export interface Setup {
  kind: "anchor" | "summary";
  id: string;
  rows: number;
  samplers: string[];
  threaded: boolean;
  has_findings: boolean;
}

export interface Result {
  asked: { context: string; threshold: number; edit: number };
  version: number;
  view: View;
  /** The version and context that `view` and `findings` are about. */
  shown: string;
  findings: FindingsView | null;
  problem: { text: string; failed: boolean } | null;
  stamp: number;
}

export interface AnchorTraits {
  threshold: number;
  index: number;
  sampler: string;
  showing: "perturbed" | "real";
  expanded: Section[];
  _edits: { rule: number; changes: number; cutoffs: number };
  _result: Result;
  _setup: Setup;
}

export interface SummaryTraits {
  selected: number | null;
  _detail: { selected?: number; model?: string };
  _result: { overview: Overview; views: View[]; stamp: number };
  _setup: Setup;
}

export type Edit =
  | { type: "toggle"; feature: number }
  | { type: "bound"; feature: number; side: "low" | "high"; text: string }
  | { type: "label"; feature: number; choice: number }
  | { type: "value"; feature: number; text: string }
  | { type: "try"; choice: number }
  | { type: "cutoffs"; texts: string[] }
  | { type: "reset"; what: "rule" | "changes" | "cutoffs" };

export type Request = Edit | { type: "ping" | "chart" | "cancel" | "retry" | "report" };

export type Reply =
  | { type: "pong" }
  | { type: "result"; result: unknown }
  | { type: "progress"; text: string }
  | { type: "path"; version: number; context: string; part: PathPart; filling: boolean }
  | { type: "offer"; version: number; context: string; threshold: number; text: string }
  | { type: "edited"; refusal: string | null }
  | { type: "report"; html?: string; refusal?: string };

/** The part of anywidget's model that the views use. */
export interface Model<Traits> {
  get<Key extends keyof Traits>(key: Key): Traits[Key];
  set<Key extends keyof Traits>(key: Key, value: Traits[Key]): void;
  save_changes(): void;
  widget_manager?: { get_model(id: string): Promise<Model<AnchorTraits>> };
  send(request: Request): void;
  on(event: string, listener: (reply: Reply) => void): void;
  off(event: string, listener: (reply: Reply) => void): void;
}

/** Listens to several events at once, and returns the function that stops it. */
export function listen<Traits>(
  model: Model<Traits>,
  events: string[],
  listener: (reply: Reply) => void,
): () => void {
  for (const event of events) model.on(event, listener);
  return () => {
    for (const event of events) model.off(event, listener);
  };
}
