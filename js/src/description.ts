// Generated from anchors_widget/view/types.py by "make bundle". Do not edit.

export interface StepView {
  precision: number | null;
  precision_text: string;
  coverage_text: string;
  detail: string;
}

export interface Bar {
  size: number;
  inside: number;
  label: string;
}

export interface Plot {
  kind: "histogram" | "labels";
  bars: Bar[];
  marker: number | null;
  ends: [string, string] | null;
  caption: string;
}

export interface BoundsEditor {
  kind: "bounds";
  low: string;
  high: string;
  signs: ["≥" | ">", "≤" | "<"];
}

export interface LabelChoice {
  label: string;
  chosen: boolean;
  locked: boolean;
}

export interface LabelsEditor {
  kind: "labels";
  choices: LabelChoice[];
  has_others: boolean;
}

export interface ConditionView {
  sentence: string;
  phrase: string;
  step: StepView;
  plot: Plot | null;
  editor: BoundsEditor | LabelsEditor | null;
}

export interface FeatureView {
  id: number;
  name: string;
  value: string;
  offered: boolean;
  editable: boolean;
  entry?: string;
  options?: string[];
  condition?: ConditionView;
}

export interface Piece {
  text: string;
  mark?: "changed" | "dropped" | "kept";
  missing?: boolean;
  feature?: number;
  was?: string;
  folded?: boolean;
}

export interface Sample {
  pieces: Piece[];
  picture?: string;
  prediction: string;
  unseen?: string;
  note?: string;
}

export interface SampleGroup {
  title: string;
  note: string;
  samples: Sample[];
}

export interface SampleSet {
  name: "perturbed" | "real";
  label: string;
  flips: SampleGroup;
  holds: SampleGroup;
}

export interface Heading {
  name: string;
  in_rule: boolean;
}

export interface TableView {
  kind: "table";
  headings: Heading[];
  pieces: Piece[];
  note: string;
}

export interface TextView {
  kind: "text";
  pieces: Piece[];
}

export interface Contour {
  feature: number;
  name: string;
  path: string;
}

export interface ImageView {
  kind: "image";
  picture: string;
  size: [number, number];
  shown_size: [number, number];
  sample_size: [number, number];
  contours: Contour[];
  legend: string;
  places: string;
  offered_fill?: string;
}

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

export interface ScoreView {
  text: string;
  spread: string;
  is_amount: boolean;
  cutoffs: string[];
  nearer: [string, string] | null;
}

export interface Influence {
  features: string[];
  group: string;
  contribution: number | null;
  contribution_text: string;
  is_main: boolean;
  flips: boolean;
  flip_text: string;
}

export interface ReasonsView {
  score: string;
  main: string;
  against: string;
  heading: string;
  note: string;
}

export interface DifferenceView {
  name: string;
  old: string;
  new: string;
}

export interface ChangeView {
  differences: DifferenceView[];
  outcome: string;
}

export interface ChangesView {
  found: ChangeView[];
  note: string;
}

export interface FindingsView {
  reasons: ReasonsView | null;
  influences: Influence[];
  changes: ChangesView | null;
  problem: string;
}

export interface ThresholdView {
  threshold: number;
  threshold_text: string;
  status: "found" | "unconditional" | "not_reached" | "evaluated";
  verdict: Verdict;
  no_short_rule: string;
  suggests_realistic: boolean;
  precision: Gauge;
  warnings: string[];
  facts: [string, string][];
}

export interface View {
  threshold: number;
  threshold_text: string;
  status: "found" | "unconditional" | "not_reached" | "evaluated";
  verdict: Verdict;
  no_short_rule: string;
  suggests_realistic: boolean;
  precision: Gauge;
  warnings: string[];
  facts: [string, string][];
  noun: string;
  label: string;
  changed: number[];
  what_if: string;
  outcome: string;
  score: ScoreView | null;
  accuracy: Verdict | null;
  conditions: string[];
  conditions_shown: number;
  sentence: string;
  query: string | null;
  coverage: Gauge;
  base: StepView;
  features: FeatureView[];
  instance: TableView | TextView | ImageView;
  samples: SampleSet[];
}

export interface Position {
  threshold: number;
  threshold_text: string;
  status: "found" | "unconditional" | "not_reached" | "evaluated";
  verdict: Verdict;
  no_short_rule: string;
  suggests_realistic: boolean;
  precision: Gauge;
  warnings: string[];
  facts: [string, string][];
  rule: number;
}

export interface PathPart {
  first: number;
  rules: View[];
  positions: Position[];
}

export interface PickedRule {
  position: number;
  number: number;
  conditions: string[];
  before: number;
  adds: number;
  adds_text: string;
  total_text: string;
  precision_text: string;
  precision_count: string;
  accuracy?: string;
  detail: string;
}

export interface ClassRules {
  outcome: string;
  note: string;
  rules: PickedRule[];
}

export interface FeatureBars {
  name: string;
  use: number;
  use_text: string;
  importance: number;
  importance_text: string;
  flips?: number;
  flips_text?: string;
}

export interface SummaryView {
  title: string;
  text: string;
  coverage: Gauge;
  precision: Gauge;
  classes: ClassRules[];
  features: FeatureBars[];
  features_note: string;
  notes: string[];
  facts: [string, string][];
}
