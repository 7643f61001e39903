import { useSession } from "../state/session";
import { across, HIGHEST, inWords, LOWEST, STEP } from "./axis";
import { Chart } from "./Chart";
import { percentOf, useUniqueId } from "./controls";
import { RuleChanges } from "./RuleChanges";
import { Unsaved } from "./WayBack";

const STEP_KEYS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowDown: -1,
  PageDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageUp: 1,
};

export function Tradeoff() {
  const { threshold, setThreshold, saved } = useSession();
  const id = useUniqueId();
  return (
    <div class="aw-tradeoff">
      <div class="aw-gauge-head">
        <label for={id}>
          <b>Required precision</b>
        </label>
        <span class="aw-quiet">of the rule</span>
        <span class="aw-figure aw-threshold">{inWords(threshold)}</span>
      </div>
      <input
        id={id}
        class="aw-slider"
        type="range"
        min={LOWEST}
        max={HIGHEST}
        step={STEP}
        value={threshold}
        aria-valuetext={inWords(threshold)}
        style={{ "--aw-filled": percentOf(across(threshold)) }}
        onInput={({ currentTarget }) => {
          const value = currentTarget.valueAsNumber;
          // With no kernel, the slider can rest only on the thresholds that were saved.
          if (saved && !saved.includes(value)) currentTarget.value = String(threshold);
          setThreshold(value);
        }}
        onKeyDown={(event) => {
          const step = STEP_KEYS[event.key];
          if (!saved || !step) return;
          event.preventDefault();
          setThreshold(saved[saved.indexOf(threshold) + step] ?? threshold);
        }}
      />
      <Chart />
      <RuleChanges />
      <Unsaved />
    </div>
  );
}
