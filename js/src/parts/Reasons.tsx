// The contributions to the row's prediction, and the cut-offs on the model's score.
import type { Influence } from "../description";
import { useSession } from "../state/session";
import { Breakable } from "./Breakable";
import { isCalm } from "./conditions";
import { Field, percentOf } from "./controls";

export function MainReasons() {
  const { view, findings, kernel } = useSession();
  // The line is there from the start, so that the slider under it stays put.
  if (!findings)
    return kernel?.hasFindings ? <p class="aw-reasons aw-quiet">Main reasons…</p> : null;
  const { reasons, problem } = findings;
  return (
    <p class="aw-reasons">
      {reasons && (
        <>
          {view.no_short_rule} <b>Main reasons:</b> <Breakable text={reasons.main} />.{" "}
          {reasons.against && !isCalm(view) && (
            <span class="aw-quiet">
              Counting the other way: <Breakable text={reasons.against} />.{" "}
            </span>
          )}
        </>
      )}
      <span class="aw-flips">{problem} </span>
      {problem && kernel && !kernel.problem && (
        <button type="button" class="aw-link" onClick={() => kernel.request("retry")}>
          Try again
        </button>
      )}
    </p>
  );
}

/** A group's contribution goes beside the first of its features. */
export function ContributionCell({
  influence,
  isFirst,
}: {
  influence?: Influence;
  isFirst: boolean;
}) {
  const size = isFirst ? (influence?.contribution ?? null) : null;
  return (
    <td class="aw-contribution">
      {size !== null ? (
        <>
          <span class="aw-contribution-bar">
            <span
              class={size < 0 ? "aw-flips" : "aw-holds"}
              style={{
                left: percentOf(Math.min(1 + size, 1) / 2),
                width: percentOf(Math.abs(size) / 2),
              }}
            />
          </span>
          {influence?.contribution_text}
        </>
      ) : (
        isFirst && influence && <span class="aw-quiet">none clear</span>
      )}
      {influence?.group && (
        <div class="aw-quiet">
          {isFirst ? "group" : "with"} {influence.group}
        </div>
      )}
    </td>
  );
}

export function Cutoffs() {
  const { view, kernel } = useSession();
  const { score } = view;
  if (!kernel || view.instance.kind !== "table" || !(score?.is_amount || kernel.isRecut))
    return null;
  const cutoffs = score?.cutoffs ?? [];
  const nearer = score?.nearer;
  const move = (texts: string[]) => kernel.edit({ type: "cutoffs", texts });
  return (
    <p class="aw-more aw-cutoffs">
      Cut the prediction at
      {cutoffs.map((cutoff, place) => (
        <Field
          key={place}
          value={cutoff}
          label={`Cut-off ${place + 1}`}
          commit={(text) => move(cutoffs.map((each, at) => (at === place ? text : each)))}
        />
      ))}
      {(kernel.isRecut || nearer) && (
        <button
          type="button"
          class="aw-link"
          onClick={() => move(nearer && !kernel.isRecut ? [nearer[0]] : [])}
        >
          {kernel.isRecut ? "Restore the cut-off" : `Cut nearer this row, at ${nearer?.[1]}`}
        </button>
      )}
    </p>
  );
}
