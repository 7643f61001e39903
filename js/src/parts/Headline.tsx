import { Fragment } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useSection, useSession } from "../state/session";
import { Breakable } from "./Breakable";
import { Cutoffs, MainReasons } from "./Reasons";

const ONE_LINE = 70; // characters of conditions, in the large type
const SYMBOLS = { good: "✓", narrow: "!", plain: "○", bad: "✕" };

export function Conditions({ conditions }: { conditions: string[] }) {
  return (
    <>
      {(conditions.length ? conditions : ["no condition"]).map((text, index) => (
        <Fragment key={text}>
          <span class="aw-clause">
            <span class="aw-joint">{index ? "AND" : "IF"}</span>{" "}
            <span class="aw-chip">
              <Breakable text={text} />
            </span>
          </span>{" "}
        </Fragment>
      ))}
    </>
  );
}

export function Headline() {
  const { view, findings, context, kernel } = useSession();
  const [isOpen, toggle] = useSection("conditions");
  const { conditions, instance, accuracy } = view;
  const shown = isOpen ? conditions : conditions.slice(0, view.conditions_shown);
  const folded = conditions.length - view.conditions_shown;
  const { tone, title, text } = view.verdict;
  const holder = useSteadyHeight(context);
  const reset = (what: "rule" | "changes" | "fill", label: string) =>
    kernel && (
      <button type="button" class="aw-link" onClick={() => kernel.edit({ type: "reset", what })}>
        {label}
      </button>
    );
  return (
    <>
      <div ref={holder} class="aw-fades" aria-live="polite">
        <p class="aw-rule" data-long={shown.join("").length > ONE_LINE}>
          {view.status === "not_reached" && <span class="aw-badge">Not an explanation</span>}
          {view.status === "evaluated" && <span class="aw-badge">Edited</span>}{" "}
          <Conditions conditions={shown} />
          {folded > 0 && (
            <span class="aw-clause">
              {!isOpen && <span class="aw-joint">AND</span>}{" "}
              <button type="button" class="aw-link" aria-expanded={isOpen} onClick={toggle}>
                {isOpen ? "show fewer" : `${folded} more`}
              </button>{" "}
            </span>
          )}
          <span class="aw-clause">
            <span class="aw-joint">THEN</span> <b>{view.outcome}</b>
          </span>
        </p>
        <p class="aw-verdict">
          <b class={`aw-tone-${tone}`}>
            <span aria-hidden="true">{SYMBOLS[tone]} </span>
            {title}
          </b>{" "}
          {text} {findings?.reasons?.score || view.score?.text} {view.score?.spread}{" "}
          {view.status === "evaluated" && reset("rule", "Back to the rule found")}
          {kernel && instance.kind === "image" && instance.offered_fill && (
            <button type="button" class="aw-link" onClick={() => kernel.edit({ type: "fill" })}>
              Switch to {instance.offered_fill}
            </button>
          )}{" "}
          {kernel?.isRefilled && reset("fill", "Back to the explainer's fill")}
          {view.suggests_realistic && kernel?.samplers.includes("realistic") && (
            <button type="button" class="aw-link" onClick={() => kernel.setSampler("realistic")}>
              Try realistic rows
            </button>
          )}
        </p>
        <MainReasons />
        {accuracy && (
          <p class="aw-verdict aw-accuracy">
            <b class={accuracy.tone === "plain" ? undefined : `aw-tone-${accuracy.tone}`}>
              {accuracy.tone !== "plain" && (
                <span aria-hidden="true">{SYMBOLS[accuracy.tone]} </span>
              )}
              {accuracy.title}
            </b>{" "}
            {accuracy.text}
          </p>
        )}
        {view.what_if && (
          <p class="aw-verdict">
            <Breakable text={view.what_if} /> {reset("changes", "Restore the row")}
          </p>
        )}
      </div>
      <Cutoffs />
      {kernel?.problem && (
        <p class="aw-problem" role="alert">
          {kernel.problem.text.replace(/[^.!?]$/, "$&.")} The last result is still shown.{" "}
          <button type="button" class="aw-link" onClick={() => kernel.request("retry")}>
            Run again
          </button>
        </p>
      )}
      <Refusal />
    </>
  );
}

/** A typed value is refused under its own line of the table of steps, and all else under the headline. */
export function Refusal({ feature }: { feature?: number }) {
  const refusal = useSession().kernel?.refusal;
  if (!refusal || refusal.feature !== feature) return null;
  return (
    <p class="aw-problem" role="alert">
      {refusal.text}
    </p>
  );
}

/** Lets the headline grow but not shrink, so that the slider under it stays put during a drag. */
function useSteadyHeight(context: string) {
  const holder = useRef<HTMLDivElement>(null);
  const measuredFor = useRef("");
  useLayoutEffect(() => {
    const element = holder.current;
    if (!element) return;
    const situation = `${context}|${element.offsetWidth}`;
    const isDragging = element.closest(".aw-card")?.querySelector(".aw-slider:active");
    if (situation !== measuredFor.current || !isDragging) element.style.minHeight = "";
    if (isDragging) element.style.minHeight = `${element.offsetHeight}px`;
    measuredFor.current = situation;
  });
  return holder;
}
