// Everything that the parts of an anchor's view read and can do.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Tree, View } from "../description";
import type { Channel } from "./channel";
import type { Result, TabContents, TabName } from "./model";

/** Present only while a kernel is behind the view; a saved report has none. */
export interface Kernel {
  channel: Channel;
  index: number;
  rows: number;
  sampler: string;
  samplers: string[];
  isThreaded: boolean;
  /** Whether there are real examples to ask for. */
  hasReal: boolean;
  /** If so, every search has a cost, and none is started in passing. */
  hasBudget: boolean;
  expanded: string[];
  showing: "perturbed" | "real";
  isRecut: boolean;
  isRefilled: boolean;
  /** The kernel's result, unless a change is under way. */
  settled: Result | null;
  /** While the page is ahead of the kernel, the threshold that a saved notebook would have. */
  savedThreshold: string | null;
  /** Whether a feature is in the rule, counting the clicks that are yet to be answered. */
  isKept(feature: number): boolean;
  setIndex(index: number): void;
  setSampler(sampler: string): void;
  setShowing(showing: "perturbed" | "real"): void;
  setExpanded(parts: string[]): void;
  /** Adds a feature to the rule or takes it out: by default, the opposite of what is shown. */
  toggle(feature: number, on?: boolean): void;
}

export interface Session {
  view: View;
  /** The view's own, or real ones. */
  examples: Tree;
  tabs: TabName[];
  tab: TabName;
  contents: TabContents;
  /** Changes when the view is about another row, sampler or model. */
  context: string;
  threshold: number;
  /** The view does not answer the present inputs. */
  isBehind: boolean;
  /** The results at the slider's positions so far, in rising order. */
  points: View[];
  /** More of those are coming. */
  isFilling: boolean;
  /** With no kernel, the thresholds that can be shown, in rising order. */
  saved: number[] | null;
  kernel: Kernel | null;
  setThreshold(threshold: number): void;
  setTab(tab: TabName): void;
}

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("An anchor's part was drawn outside its view.");
  return session;
}
