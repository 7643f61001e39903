import { useSession } from "../state/session";
import { useLasting } from "./Activity";

const UNSAVED_AFTER = 700; // ms; a kernel that is free answers sooner

/** Says where the view, Python and the saved copy differ, or what was lost, and how to mend it. */
export function WayBack() {
  const { view, kernel } = useSession();
  const saved = kernel?.savedThreshold;
  const isUnsaved = useLasting(Boolean(saved), UNSAVED_AFTER, saved);
  if (!kernel) return null;
  const { attempted, index, rows } = kernel;
  const notice = (text: string, label?: string, act?: () => void) => (
    <p class="aw-notice" role="status">
      {text}{" "}
      {label && (
        <button type="button" class="aw-link" onClick={act}>
          {label}
        </button>
      )}
    </p>
  );
  const undo = () => kernel.request("undo");
  if (isUnsaved) {
    return notice(
      `Not saved: the kernel is busy or has stopped, so Python and the notebook still have ${saved}.`,
      `Back to ${saved}`,
      () => kernel.channel.cancel(),
    );
  }
  if (attempted?.text && attempted.is_held)
    return notice(`Set in Python, but not shown: ${attempted.text}.`, "Undo", undo);
  if (attempted?.text) {
    // Otherwise the arrows could not get past a row that the model fails on.
    const beyond = attempted.index + Math.sign(attempted.index - index);
    const canSkip = beyond !== index && beyond >= 0 && beyond < rows;
    return notice(
      `Not applied: ${attempted.text}.`,
      canSkip ? `Skip to ${view.noun} ${beyond}` : undefined,
      () => kernel.setIndex(beyond),
    );
  }
  if (!kernel.hasDroppedRule) return null;
  return notice(`Your edited rule was dropped, as the ${view.noun} has changed.`, "Undo", undo);
}
