import { useState } from "preact/hooks";
import { isShortcut } from "../host/keys";

const STEPS: Record<string, number> = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

/** Makes many toggles one stop of the Tab key, with the arrow keys moving among them. */
export function useRovingToggles(toggle: (feature: number) => void, features: number[]) {
  const [last, setFocused] = useState(0);
  const focused = features.includes(last) ? last : features[0];
  return (feature: number, isOn: boolean) => ({
    role: "button" as const,
    tabindex: feature === focused ? 0 : -1,
    "aria-pressed": isOn,
    "data-feature": feature,
    onClick: () => toggle(feature),
    onFocus: () => setFocused(feature),
    onKeyDown: (event: KeyboardEvent) => {
      const step = STEPS[event.key];
      if (isShortcut(event)) return;
      if (!step && event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      if (!step) return toggle(feature);
      const siblings = (event.currentTarget as Element).parentElement;
      const next = features[features.indexOf(feature) + step];
      siblings?.querySelector<HTMLElement>(`[data-feature="${next}"]`)?.focus();
    },
  });
}
