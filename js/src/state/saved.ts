// A session over results that were computed beforehand, as in a saved report.
import { useMemo, useState } from "preact/hooks";
import type { FindingsView, PathPart, View } from "../description";
import type { Section } from "./model";
import { Path } from "./path";
import type { Session } from "./session";

export function useSavedSession(
  first: View,
  part?: PathPart,
  findings: FindingsView | null = null,
): Session {
  const path = useMemo(() => (part ? new Path().add(part) : new Path()), [part]);
  const saved = [...new Set([first, ...path.points].map((view) => view.threshold))].sort();
  const nearest = (value: number) =>
    saved.reduce((a, b) => (Math.abs(b - value) < Math.abs(a - value) ? b : a));
  const [threshold, setThreshold] = useState(first.threshold);
  const [expanded, setExpanded] = useState<Section[]>(["facts", "warnings"]);
  return {
    view: (threshold !== first.threshold && path.at(threshold)) || first,
    findings,
    context: "",
    threshold,
    isBehind: false,
    points: path.points,
    isFilling: false,
    saved,
    expanded,
    kernel: null,
    setThreshold: (value) => setThreshold(nearest(value)),
    setExpanded,
  };
}
