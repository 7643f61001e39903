// Where the view, Python and the saved copy differ, or something was lost, and how to mend it.
import { useSession } from "../state/session";
import { useLasting } from "./Activity";

const UNSAVED_AFTER = 700; // ms; a kernel that is free answers sooner

export function WayBack() {
  const { view, kernel } = useSession();
  if (!kernel?.settled) return null;
  const { index, rows } = kernel;
  const { attempted, dropped_rule } = kernel.settled;
  const undo = () => kernel.request("undo");
  if (attempted?.text && attempted.is_held) {
    const text = `Set in Python, but not shown: ${attempted.text}.`;
    return <Notice text={text} label="Undo" act={undo} />;
  }
  if (attempted?.text) {
    // Otherwise the arrows could not get past a row that the model fails on.
    const beyond = attempted.index + Math.sign(attempted.index - index);
    const canSkip = kernel.problem?.failed && beyond !== index && beyond >= 0 && beyond < rows;
    return (
      <Notice
        text={`Not applied: ${attempted.text}.`}
        label={canSkip ? `Skip to ${view.noun} ${beyond}` : ""}
        act={() => kernel.setIndex(beyond)}
      />
    );
  }
  if (!dropped_rule) return null;
  const text = `Your edited rule was dropped, as the ${view.noun} has changed.`;
  return <Notice text={text} label="Undo" act={undo} />;
}

/** It goes under the slider, which must not move during a drag. */
export function Unsaved() {
  const { kernel } = useSession();
  const saved = kernel?.savedThreshold;
  if (!useLasting(Boolean(saved), UNSAVED_AFTER, saved)) return null;
  return (
    <Notice
      text={`Not saved: the kernel is busy or has stopped, so Python and the notebook still have ${saved}.`}
      label={`Back to ${saved}`}
      act={() => kernel?.channel.cancel()}
    />
  );
}

function Notice({ text, label, act }: { text: string; label: string; act(): void }) {
  return (
    <p class="aw-notice" role="status">
      {text}{" "}
      {label && (
        <button type="button" class="aw-link" onClick={act}>
          {label}
        </button>
      )}
    </p>
  );
}
