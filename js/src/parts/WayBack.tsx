// Where the view, Python and the saved copy differ, or something was lost, and how to mend it.
import type { ComponentChildren } from "preact";
import { useSession } from "../state/session";
import { useLasting } from "./Activity";
import { useBroughtIntoSight } from "./focus";
import { breakable, Link, Request } from "./Tree";

const UNSAVED_AFTER = 700; // ms; a kernel that is free answers sooner
const UNDO = { type: "undo" } as const;

/** The lines under the tabs, which every tab shares. */
export function Problems() {
  const { view, kernel } = useSession();
  const [settled, problem] = [kernel?.settled, kernel?.settled?.problem];
  const holder = useBroughtIntoSight<HTMLDivElement>(
    problem?.text ?? kernel?.channel.refusal?.text,
  );
  // Otherwise the arrows could not get past a row that the model fails on.
  const beyond = kernel && problem ? problem.index + Math.sign(problem.index - kernel.index) : -1;
  const canSkip = kernel && problem?.failed && beyond !== kernel.index && beyond < kernel.rows;
  return (
    <div ref={holder} class="aw-problems">
      {problem && (
        <p class="aw-problem" role="alert">
          {problem.text.replace(/[^.!?]$/, "$&.")} The last result is still shown.{" "}
          <Request label="Run again" request={{ type: "retry" }} />
        </p>
      )}
      {problem?.attempted && (
        <Notice>
          {problem.is_held ? "Set in Python, but not shown" : "Not applied"}: {problem.attempted}.{" "}
          {problem.is_held && <Request label="Undo" request={UNDO} />}
          {!problem.is_held && canSkip && beyond >= 0 && (
            <Link label={`Skip that ${view.noun}`} act={() => kernel.setIndex(beyond)} />
          )}
        </Notice>
      )}
      <Refusal />
      {view.what_if && (
        <Notice>
          {breakable(view.what_if)}{" "}
          <Request label="Restore the row" request={{ type: "reset", what: "changes" }} />
        </Notice>
      )}
      {settled?.dropped_rule && !problem && (
        <Notice>
          Your edited rule was dropped, as the {view.noun} has changed.{" "}
          <Request label="Undo" request={UNDO} />
        </Notice>
      )}
    </div>
  );
}

/** A typed value is refused under its own line of the editor, and all else in the header. */
export function Refusal({ feature }: { feature?: number }) {
  const refusal = useSession().kernel?.channel.refusal;
  if (!refusal || refusal.feature !== feature) return null;
  return (
    <p class="aw-problem" role="alert">
      {refusal.text}
    </p>
  );
}

/** It goes under the slider, which must not move during a drag. */
export function Unsaved() {
  const { kernel } = useSession();
  const saved = kernel?.savedThreshold;
  if (!useLasting(Boolean(saved), UNSAVED_AFTER, saved)) return null;
  return (
    <Notice>
      Not saved: the kernel is busy or has stopped, so Python and the notebook still have {saved}.{" "}
      <Link label={`Back to ${saved}`} act={() => kernel?.channel.cancel()} />
    </Notice>
  );
}

function Notice({ children }: { children: ComponentChildren }) {
  return (
    <p class="aw-notice" role="status">
      {children}
    </p>
  );
}
