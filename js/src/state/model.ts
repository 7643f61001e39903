// What passes between the kernel and the page. Mirrors anchors_widget/widget.
import type { PathPart, Tree, View } from "../description";

export type TabName = "rule" | "reasons" | "changes" | "details";
/** Of the tabs that need model calls of their own, those that have been computed. */
export type TabContents = Partial<Record<TabName, Tree>>;

export interface Setup {
  kind: "anchor" | "summary";
  id: string;
  rows: number;
  samplers: string[];
  threaded: boolean;
  has_reasons: boolean;
  has_real: boolean;
  has_budget: boolean;
}

/** The inputs that a control sets outright. */
export interface Choices {
  threshold: number;
  index: number;
  sampler: string;
}

export interface Inputs extends Choices {
  /** All of them but the threshold and an edited rule. */
  context: string;
  is_recut: boolean;
  is_refilled: boolean;
  /** The features of an edited rule. */
  edited: number[] | null;
}

export interface Result {
  number: number;
  /** Those that `view` answers. */
  inputs: Inputs;
  /** That of the inputs, and the model's version. */
  context: string;
  view: View;
  /** Real examples, which come by message only, and only while they are asked for. */
  real?: Tree;
  tabs: TabContents;
  /** What failed or was cancelled. The `attempted` change `is_held` if Python still has it. */
  problem: {
    text: string;
    failed: boolean;
    attempted: string;
    index: number;
    is_held: boolean;
  } | null;
  dropped_rule: boolean;
  /** The explainer's count of rows sent to the model. Only a message has it. */
  scored?: number;
  stamp: number;
}

/** A view may be drawn before the first result has come. */
export type Eventual<Whole> = Whole | Record<string, never> | null | undefined;

export interface AnchorTraits {
  showing: "perturbed" | "real";
  expanded: string[];
  tab: TabName;
  _seen: number;
  _result: Eventual<Result>;
  _setup: Setup;
}

export interface SummaryTraits {
  selected: number | null;
  _detail: { selected?: number; model?: string; note?: string };
  _result: Eventual<{ card: Tree; views: View[]; stamp: number }>;
  _setup: Setup;
}

export type Edit =
  | { type: "toggle"; feature: number; on?: boolean }
  | { type: "bound"; feature: number; side: "low" | "high"; text: string }
  | { type: "label"; feature: number; choice: number }
  | { type: "label"; feature: number; text: string }
  | { type: "value"; feature: number; text: string }
  | { type: "try"; choice: number }
  | { type: "cutoffs"; texts: string[] }
  | { type: "fill" }
  | { type: "reset"; what: "rule" | "changes" | "cutoffs" | "fill" };

export type Request =
  | Edit
  | { type: "set"; name: keyof Choices; value: Choices[keyof Choices] }
  | { type: "go"; text: string }
  | { type: "ping" | "probe" | "chart" | "cancel" | "retry" | "undo" | "report" };

/** `seen` is the number of the result that was on display. */
export type Message = Request & { id?: string; seen?: number };

export type Reply =
  | { type: "pong" | "alive" }
  | { type: "done"; id: string | null; refusal: string | null }
  | { type: "result"; result: unknown }
  | { type: "working"; inputs: Inputs | null }
  | { type: "scored"; rows: number }
  | { type: "progress"; text: string }
  | { type: "path"; context: string; part: PathPart; filling: boolean }
  | { type: "report"; name?: string; html?: string; refusal?: string };

/** The part of anywidget's model that the views use. */
export interface Model<Traits> {
  get<Key extends keyof Traits>(key: Key): Traits[Key];
  set<Key extends keyof Traits>(key: Key, value: Traits[Key]): void;
  save_changes(): void;
  widget_manager?: { get_model(id: string): Promise<Model<AnchorTraits>> };
  send(message: Message): void;
  on(event: string, listener: (reply: Reply) => void): void;
  off(event: string, listener: (reply: Reply) => void): void;
}

/** Listens to several events at once, and returns the function that stops it. */
export function listen(
  model: Pick<Model<unknown>, "on" | "off">,
  events: string[],
  listener: (reply: Reply) => void,
): () => void {
  for (const event of events) model.on(event, listener);
  return () => {
    for (const event of events) model.off(event, listener);
  };
}
