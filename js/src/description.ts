// Generated from anchors_widget/view/types.py by "make bundle". Do not edit.

export type Tree = [string, Record<string, unknown>, (Tree | string)[]];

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

export interface FeatureView {
  id: number;
  name: string;
  value: string;
  offered: boolean;
  entry?: string;
  options?: string[];
  condition?: string;
  editor?: BoundsEditor | LabelsEditor;
}

export interface ThresholdView {
  threshold: number;
  status: "found" | "unconditional" | "not_reached" | "evaluated";
  headline: Tree;
  precision: Tree;
  details: Tree;
  notes: number;
  opens: string[];
}

export interface View {
  threshold: number;
  status: "found" | "unconditional" | "not_reached" | "evaluated";
  headline: Tree;
  precision: Tree;
  details: Tree;
  notes: number;
  opens: string[];
  noun: string;
  label: string;
  subject: string;
  what_if: string;
  header: Tree;
  coverage: Tree;
  coverage_share: number;
  examples: Tree;
  has_examples: boolean;
  steps: Tree;
  sentence: string;
  query: string | null;
  features: FeatureView[];
  cutoffs: string[];
}

export interface Position {
  threshold: number;
  status: "found" | "unconditional" | "not_reached" | "evaluated";
  headline: Tree;
  precision: Tree;
  details: Tree;
  notes: number;
  opens: string[];
  rule: number;
}

export interface PathPart {
  first: number;
  rules: View[];
  positions: Position[];
}
