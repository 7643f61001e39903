import { useEffect, useState } from "preact/hooks";
import { type Kernel, useSession, WORKING } from "../state/session";
import { CopyMenu } from "./CopyMenu";
import { capitalised, Field } from "./controls";

const LONG_SILENCE = 5000; // ms
const UNHEARD = "No word from the kernel: it is busy, or has stopped";
const SAMPLERS: Record<string, string> = {
  perturbed: "Perturbed rows",
  realistic: "Realistic rows",
  observed: "Observed rows",
};

export function Toolbar() {
  const { view, kernel, isBehind } = useSession();
  const noun = capitalised(view.noun);
  return (
    <div class="aw-toolbar">
      {kernel && kernel.rows > 1 ? (
        <Stepper kernel={kernel} noun={noun} label={isBehind ? "" : view.label} />
      ) : (
        <span class="aw-quiet">
          {view.label ? `${noun} ` : `This ${view.noun}`}
          <b>{view.label}</b>
        </span>
      )}
      {kernel && <Activity kernel={kernel} />}
      <span class="aw-actions">
        {kernel && kernel.samplers.length > 1 && (
          <select
            aria-label="Sampler: the rows that precision is about"
            title="The rows that precision is about"
            value={kernel.sampler}
            onChange={(event) => kernel.setSampler(event.currentTarget.value)}
          >
            {kernel.samplers.map((sampler) => (
              <option key={sampler} value={sampler}>
                {SAMPLERS[sampler]}
              </option>
            ))}
          </select>
        )}
        <CopyMenu />
        {kernel && (
          <button
            type="button"
            class="aw-button"
            aria-disabled={kernel.isSaving}
            onClick={() => kernel.isSaving || kernel.request("report")}
          >
            Save report
          </button>
        )}
      </span>
    </div>
  );
}

function Stepper({ kernel, noun, label }: { kernel: Kernel; noun: string; label: string }) {
  const [refusals, refuse] = useState(0); // a new key puts the field back as it was
  const go = (index: number) => {
    const exists = Number.isInteger(index) && index >= 0 && index < kernel.rows;
    if (exists) kernel.setIndex(index);
    return exists;
  };
  const arrow = (step: number, name: string, symbol: string) => (
    <button
      type="button"
      class="aw-button"
      aria-label={`${name} ${noun.toLowerCase()}`}
      aria-disabled={kernel.index + step < 0 || kernel.index + step >= kernel.rows}
      onClick={() => go(kernel.index + step)}
    >
      {symbol}
    </button>
  );
  return (
    <span class="aw-stepper">
      <span class="aw-quiet">{noun}</span>
      {arrow(-1, "Previous", "‹")}
      <Field
        key={refusals}
        value={String(kernel.index)}
        label={`Position, from 0 to ${kernel.rows - 1}`}
        commit={(text) => go(Number(text)) || refuse(refusals + 1)}
      />
      {arrow(1, "Next", "›")}
      <span class="aw-quiet">
        of 0–{(kernel.rows - 1).toLocaleString("en")}
        {label && label !== String(kernel.index) && ` · index label ${label}`}
      </span>
    </span>
  );
}

/** A stopped kernel sends nothing, so only time tells it from one that is at work. */
function useLongSilence(isSilent: boolean, threshold: number): boolean {
  const [isLong, setLong] = useState(false);
  useEffect(() => {
    setLong(false);
    const timer = isSilent ? setTimeout(() => setLong(true), LONG_SILENCE) : undefined;
    return () => clearTimeout(timer);
  }, [isSilent, threshold]);
  return isSilent && isLong;
}

function Activity({ kernel }: { kernel: Kernel }) {
  const isUnheard = useLongSilence(kernel.activity === WORKING, useSession().threshold);
  const doing = kernel.isSaving ? "preparing the report at each threshold" : kernel.activity;
  return (
    <span role="status">
      {kernel.activity && (
        <span class="aw-activity">
          <span class="aw-spinner" />
          {isUnheard ? UNHEARD : capitalised(doing ?? "")}
          {kernel.canCancel && (
            <button type="button" class="aw-link" onClick={() => kernel.request("cancel")}>
              Cancel
            </button>
          )}
        </span>
      )}
    </span>
  );
}
