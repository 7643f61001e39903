// A session over results that were computed beforehand, as in a saved report.
import { useState } from "preact/hooks";
import type { View } from "../description";
import type { Section } from "./model";
import type { Session } from "./session";

export function useSavedSession(first: View, points: View[]): Session {
  const [threshold, setThreshold] = useState(first.threshold);
  const [showing, setShowing] = useState<"perturbed" | "real">("perturbed");
  const [expanded, setExpanded] = useState<Section[]>(["facts", "warnings"]);
  return {
    view: [first, ...points].find((view) => view.threshold === threshold) ?? first,
    context: "",
    threshold,
    isBehind: false,
    points,
    showing,
    expanded,
    kernel: null,
    setThreshold,
    setShowing,
    setExpanded,
  };
}
