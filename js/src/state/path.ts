// The view at each position of the slider, from the parts that view/report.py writes.
import type { PathPart, View } from "../description";

export class Path {
  private rules: View[] = [];
  private views = new Map<number, View>();
  /** In rising order. */
  points: View[] = [];

  add({ first, rules, positions }: PathPart): this {
    for (const [index, view] of rules.entries()) this.rules[first + index] = view;
    for (const { rule, ...differences } of positions) {
      const base = this.rules[rule];
      // A new view may overhear a part before it is sent the whole.
      if (!base) continue;
      const view = { ...base, ...differences };
      this.views.set(view.threshold, view);
    }
    this.points = [...this.views.values()].sort((a, b) => a.threshold - b.threshold);
    return this;
  }

  at(threshold: number): View | undefined {
    return this.views.get(threshold);
  }
}
