// Everything that the parts of an anchor's view read and can do.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { FindingsView, View } from "../description";
import type { Edit, Section } from "./model";

/** The activity until the kernel reports progress. */
export const WORKING = "working";

/** Present only while a kernel is behind the view; a saved report has none. */
export interface Kernel {
  index: number;
  rows: number;
  sampler: string;
  samplers: string[];
  /** What is being waited for, or null. */
  activity: string | null;
  canCancel: boolean;
  /** Findings follow each new row. */
  hasFindings: boolean;
  isRecut: boolean;
  problem: { text: string; failed: boolean } | null;
  /** Why an edit or a report was refused, and the feature that this is about, if any. */
  refusal: { text: string; feature?: number } | null;
  /** Why the realistic sampler would do better here, if it would. */
  offer: string | null;
  isSaving: boolean;
  setIndex(index: number): void;
  setSampler(sampler: string): void;
  edit(edit: Edit): void;
  request(type: "cancel" | "retry" | "report"): void;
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
  showing: "perturbed" | "real";
  expanded: Section[];
  kernel: Kernel | null;
  setThreshold(threshold: number): void;
  setShowing(showing: "perturbed" | "real"): void;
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
