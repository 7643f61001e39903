import { useRef } from "preact/hooks";
import type { View } from "../description";
import { useSession } from "../state/session";
import { inWords } from "./axis";

const conditionsOf = (view: View) => view.features.filter(({ condition }) => condition);

/** Which conditions came and went with the last move of the threshold. */
export function RuleChanges() {
  const { view, context, isFilling } = useSession();
  const trail = useRef<{ now: View; before: View | null; context: string }>({
    now: view,
    before: null,
    context,
  }).current;
  if (context !== trail.context || view.status === "evaluated") trail.before = null;
  else if (view.threshold !== trail.now.threshold) trail.before = trail.now;
  Object.assign(trail, { now: view, context });

  if (!trail.before || trail.before.status === "evaluated") {
    return (
      <p class="aw-changes aw-caption">
        {isFilling
          ? "Finding the rules at other precisions…"
          : "Coverage of the rule found at each required precision"}
      </p>
    );
  }
  const [before, now] = [conditionsOf(trail.before), conditionsOf(view)];
  const sentenceBefore = new Map(before.map((each) => [each.id, each.condition]));
  const gone = before.filter(({ id }) => !now.some((each) => each.id === id));
  const come = now.filter(({ id, condition }) => sentenceBefore.get(id) !== condition);
  const added = come.filter(({ id }) => !sentenceBefore.has(id));
  const moved = come.filter(({ id }) => sentenceBefore.has(id));
  const lists = [
    ["added", added],
    ["dropped", gone],
    ["moved", moved],
  ] as const;
  return (
    <p class="aw-changes">
      Since {inWords(trail.before.threshold)}
      {gone.length + come.length === 0 && ": the same rule"}
      {lists.map(
        ([verb, features]) =>
          features.length > 0 && (
            <span key={verb}>
              {" · "}
              {verb} <b class={`aw-${verb}`}>{features.map(({ name }) => name).join(", ")}</b>
            </span>
          ),
      )}
    </p>
  );
}
