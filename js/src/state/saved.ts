// A session over results that were computed beforehand, as in a saved report.
import { useMemo, useState } from "preact/hooks";
import type { PathPart, View } from "../description";
import type { TabContents, TabName } from "./model";
import { Path } from "./path";
import type { Session } from "./session";

export interface SavedCase {
  view: View;
  path?: PathPart;
  tabs?: TabContents;
}

export function useSavedSession({ view: first, path: part, tabs = {} }: SavedCase): Session {
  const path = useMemo(() => (part ? new Path().add(part) : new Path()), [part]);
  const saved = [...new Set([first, ...path.points].map((view) => view.threshold))].sort();
  const nearest = (value: number) =>
    saved.reduce((a, b) => (Math.abs(b - value) < Math.abs(a - value) ? b : a));
  const [threshold, setThreshold] = useState(first.threshold);
  const [tab, setTab] = useState<TabName>("rule");
  const view = (threshold !== first.threshold && path.at(threshold)) || first;
  return {
    view,
    examples: view.examples,
    tabs: ["rule", ...(["reasons", "changes"] as const).filter((name) => tabs[name]), "details"],
    tab,
    contents: tabs,
    context: "",
    threshold,
    isBehind: false,
    points: path.points,
    isFilling: false,
    saved,
    kernel: null,
    setThreshold: (value) => setThreshold(nearest(value)),
    setTab,
  };
}
