// Mirrors anchors_widget/view/overview.py.
import type { Gauge } from "./view";

export interface PickedRule {
  position: number;
  number: number;
  conditions: string[];
  before: number;
  adds: number;
  adds_text: string;
  total_text: string;
  precision_text: string;
  detail: string;
}

export interface Overview {
  title: string;
  text: string;
  coverage: Gauge;
  precision: Gauge;
  classes: { outcome: string; note: string; rules: PickedRule[] }[];
  features: {
    name: string;
    use: number;
    use_text: string;
    importance: number;
    importance_text: string;
  }[];
  features_note: string;
  notes: string[];
  facts: [string, string][];
}
