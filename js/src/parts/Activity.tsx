// What a view is waiting for.
import { useEffect, useState } from "preact/hooks";
import type { Channel } from "../state/channel";
import { useBroughtIntoSight } from "./focus";

const [NOTICEABLE, SILENCE, LONG_SILENCE] = [500, 2000, 5000]; // ms
const UNHEARD = "No word from the kernel: it is busy, or has stopped";
// Without a thread, the kernel cannot answer during a model call.
const STILL_WAITING = "Still waiting: the model is slow, or the kernel has stopped";

/** Whether something has been so for a while. A stopped kernel sends nothing, so only time tells. */
export function useLasting(isSo: boolean, milliseconds: number, about?: unknown): boolean {
  const [hasLasted, setLasted] = useState(false);
  useEffect(() => {
    setLasted(false);
    const timer = isSo ? setTimeout(() => setLasted(true), milliseconds) : undefined;
    return () => clearTimeout(timer);
  }, [isSo, milliseconds, about]);
  return isSo && hasLasted;
}

export function Activity({ channel, isThreaded }: { channel: Channel; isThreaded: boolean }) {
  const { activity, heard } = channel;
  const isSilent = useLasting(Boolean(activity), SILENCE, heard);
  const isUnheard = useLasting(Boolean(activity), LONG_SILENCE, heard);
  useEffect(() => {
    if (isSilent) channel.probe();
  }, [isSilent, channel]);
  const holder = useBroughtIntoSight(useLasting(Boolean(activity), NOTICEABLE));
  const doing = channel.isSaving ? "Preparing the report" : activity;
  return (
    <span ref={holder} role="status">
      {doing && (
        <span class="aw-activity">
          <span class="aw-spinner" />
          {isUnheard ? (isThreaded ? UNHEARD : STILL_WAITING) : doing}
          {(isThreaded || isUnheard) && (
            <button type="button" class="aw-link" onClick={() => channel.cancel()}>
              Cancel
            </button>
          )}
        </span>
      )}
    </span>
  );
}

export function SaveButton({ channel }: { channel: Channel }) {
  return (
    <button
      type="button"
      class="aw-button"
      aria-disabled={channel.isSaving}
      onClick={() => channel.isSaving || channel.request({ type: "report" })}
    >
      Save report
    </button>
  );
}
