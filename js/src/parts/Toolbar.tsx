import { type Kernel, useSession } from "../state/session";
import { Activity, SaveButton } from "./Activity";
import { CopyMenu } from "./CopyMenu";
import { capitalised, Field } from "./controls";

const SAMPLERS: Record<string, string> = {
  perturbed: "Perturbed rows",
  realistic: "Realistic rows",
  observed: "Observed rows",
};

export function Toolbar({ canSave }: { canSave: boolean }) {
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
      {kernel && (canSave || !kernel.channel.isSaving) && (
        <Activity channel={kernel.channel} canCancel={kernel.canCancel} />
      )}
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
        {kernel && canSave && <SaveButton channel={kernel.channel} />}
      </span>
    </div>
  );
}

function Stepper({ kernel, noun, label }: { kernel: Kernel; noun: string; label: string }) {
  const exists = (index: number) => index >= 0 && index < kernel.rows;
  // The kernel reads what was typed, and its answer then takes the place of that text.
  const typed = kernel.channel.pending.findLast((request) => request.type === "go")?.text;
  const arrow = (step: number, name: string, symbol: string) => (
    <button
      type="button"
      class="aw-button"
      aria-label={`${name} ${noun.toLowerCase()}`}
      aria-disabled={!exists(kernel.index + step)}
      onClick={() => exists(kernel.index + step) && kernel.setIndex(kernel.index + step)}
    >
      {symbol}
    </button>
  );
  return (
    <span class="aw-stepper">
      <span class="aw-quiet">{noun}</span>
      {arrow(-1, "Previous", "‹")}
      <Field
        value={typed ?? String(kernel.index)}
        label={`Position, from 0 to ${kernel.rows - 1}`}
        commit={(text) => kernel.channel.request({ type: "go", text })}
      />
      {arrow(1, "Next", "›")}
      <span class="aw-quiet">
        of 0–{(kernel.rows - 1).toLocaleString("en")}
        {label && label !== String(kernel.index) && ` · index label ${label}`}
      </span>
    </span>
  );
}
