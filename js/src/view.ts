// Mirrors anchors_widget/view/description.py. All wording and statistics come from there.

export interface Verdict {
  tone: "good" | "narrow" | "plain" | "bad";
  title: string;
  text: string;
}

export interface Gauge {
  name: string;
  value: number | null;
  text: string;
  interval: [number, number] | null;
  interval_text: string;
  caption: string;
  help: string;
}

export interface Rung {
  precision: number | null;
  precision_text: string;
  coverage_text: string;
  detail: string;
}

export interface Plot {
  kind: "histogram" | "labels";
  bars: { size: number; inside: number; label: string }[];
  marker: number | null;
  ends: string[];
  summary: string;
}

export interface BoundsEditor {
  kind: "bounds";
  low: string;
  high: string;
  signs: [string, string];
}

export interface LabelsEditor {
  kind: "labels";
  choices: { label: string; chosen: boolean; locked: boolean }[];
}

export interface Condition {
  sentence: string;
  phrase: string;
  rung: Rung;
  plot: Plot | null;
  editor: BoundsEditor | LabelsEditor | null;
}

export interface Feature {
  id: number;
  name: string;
  value: string;
  offered: boolean;
  editable: boolean;
  entry?: string;
  options?: string[];
  condition?: Condition;
}

export interface Piece {
  text: string;
  mark?: "changed" | "dropped" | "kept";
  missing?: boolean;
  feature?: number;
}

export interface Sample {
  pieces: Piece[];
  picture?: string;
  prediction: string;
  unseen?: string;
}

export interface Group {
  title: string;
  note: string;
  samples: Sample[];
}

export interface SampleSet {
  name: "perturbed" | "real";
  flips: Group;
  holds: Group;
}

export interface TableSubject {
  kind: "table";
  headings: { name: string; in_rule: boolean }[];
  pieces: Piece[];
  note: string;
}

export interface TextSubject {
  kind: "text";
  pieces: Piece[];
}

export interface ImageSubject {
  kind: "image";
  picture: string;
  size: [number, number];
  outlines: { feature: number; name: string; path: string; middle: [number, number] }[];
}

export interface View {
  noun: string;
  label: string;
  changed: number[];
  what_if: string;
  threshold: number;
  threshold_text: string;
  status: "found" | "unconditional" | "not_reached" | "evaluated";
  outcome: string;
  sentence: string;
  query: string | null;
  verdict: Verdict;
  precision: Gauge;
  coverage: Gauge;
  warnings: string[];
  base: Rung;
  features: Feature[];
  subject: TableSubject | TextSubject | ImageSubject;
  samples: SampleSet[];
  facts: [string, string][];
}

export function conditionsOf(view: View): (Feature & { condition: Condition })[] {
  return view.features.filter((feature): feature is Feature & { condition: Condition } =>
    Boolean(feature.condition),
  );
}
