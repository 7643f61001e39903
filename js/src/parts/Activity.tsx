// What a view is waiting for.
import { useEffect, useState } from "preact/hooks";
import type { Channel } from "../state/channel";
import { capitalised } from "./controls";

const LONG_SILENCE = 5000; // ms
const UNHEARD = "No word from the kernel: it is busy, or has stopped";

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

export function Activity({ channel, canCancel }: { channel: Channel; canCancel: boolean }) {
  const { activity } = channel;
  const isUnheard = useLasting(Boolean(activity), LONG_SILENCE, activity);
  const doing = channel.isSaving ? "preparing the report" : activity;
  return (
    <span role="status">
      {doing && (
        <span class="aw-activity">
          <span class="aw-spinner" />
          {isUnheard ? UNHEARD : capitalised(doing)}
          {(canCancel || isUnheard) && (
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
