import type { ConditionView, FeatureView, View } from "../description";

type InRule = FeatureView & { condition: ConditionView };

export function conditionsOf(view: View): InRule[] {
  return view.features.filter((feature): feature is InRule => Boolean(feature.condition));
}
