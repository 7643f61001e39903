// Everything that the parts of an anchor's view read and can do.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { FindingsView, SampleSet, View } from "../description";
import type { Channel } from "./channel";
import type { Edit, Result, Section } from "./model";

/** Present only while a kernel is behind the view; a saved report has none. */
export interface Kernel {
  channel: Channel;
  index: number;
  rows: number;
  sampler: string;
  samplers: string[];
  canCancel: boolean;
  /** Findings follow each new row. */
  hasFindings: boolean;
  /** Whether there are real examples to ask for, and those that have come. */
  hasReal: boolean;
  real: SampleSet | null;
  showing: "perturbed" | "real";
  isRecut: boolean;
  isRefilled: boolean;
  problem: { text: string; failed: boolean } | null;
  /** The kernel's result, unless a change is under way. */
  settled: Result | null;
  /** While the page is ahead of the kernel, the threshold that a saved notebook would have. */
  savedThreshold: string | null;
  refusal: Channel["refusal"];
  /** Whether a feature is in the rule, counting the clicks that are yet to be answered. */
  isKept(feature: number): boolean;
  setIndex(index: number): void;
  setSampler(sampler: string): void;
  setShowing(showing: "perturbed" | "real"): void;
  edit(edit: Edit): void;
  request(type: "retry" | "undo"): void;
}

export interface Session {
  view: View;
  findings: FindingsView | null;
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
  expanded: Section[];
  kernel: Kernel | null;
  setThreshold(threshold: number): void;
  setExpanded(expanded: Section[]): void;
}

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("An anchor's part was drawn outside its view.");
  return session;
}

export function useSection(section: Section): [boolean, () => void] {
  const { expanded, setExpanded } = useSession();
  const isOpen = expanded.includes(section);
  const others = expanded.filter((other) => other !== section);
  return [isOpen, () => setExpanded(isOpen ? others : [...others, section])];
}
