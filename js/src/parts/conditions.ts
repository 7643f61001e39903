import type { ConditionView, FeatureView, View } from "../description";

type InRule = FeatureView & { condition: ConditionView };

/** A short, broad rule is answer enough, so less is shown beside it until it is asked for. */
export function isCalm(view: View): boolean {
  return view.verdict.tone === "good" && !view.no_short_rule;
}

export function conditionsOf(view: View): InRule[] {
  return view.features.filter((feature): feature is InRule => Boolean(feature.condition));
}
