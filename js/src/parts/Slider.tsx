import { useState } from "preact/hooks";
import { useSession } from "../state/session";
import { across, HIGHEST, inWords, LOWEST, STEP } from "./axis";
import { percentOf, useUniqueId } from "./controls";

const STEP_KEYS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowDown: -1,
  PageDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageUp: 1,
};

/** A saved result with one threshold `isFixed`, and only names it. */
export function Slider({ isFixed }: { isFixed: boolean }) {
  const { threshold: chosen, setThreshold, saved, kernel } = useSession();
  // Under a budget, only the position at which a drag ends is searched.
  const [dragged, drag] = useState<number | null>(null);
  const threshold = dragged ?? chosen;
  const id = useUniqueId();
  return (
    <div class="aw-gauge">
      <div class="aw-gauge-head">
        <label for={id}>
          <b>Required precision</b>
        </label>
        <b class="aw-figure aw-threshold">{inWords(threshold)}</b>
      </div>
      <input
        id={id}
        class="aw-slider"
        type="range"
        hidden={isFixed}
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
          (kernel?.hasBudget ? drag : setThreshold)(value);
        }}
        onChange={({ currentTarget }) => {
          if (kernel?.hasBudget) setThreshold(currentTarget.valueAsNumber);
          drag(null);
        }}
        onPointerUp={() => dragged === chosen && drag(null)}
        onKeyDown={(event) => {
          const step = STEP_KEYS[event.key];
          if (!saved || !step) return;
          event.preventDefault();
          setThreshold(saved[saved.indexOf(threshold) + step] ?? threshold);
        }}
      />
      <p class="aw-quiet aw-ends" hidden={isFixed}>
        <span>broader</span> <span>stricter</span>
      </p>
    </div>
  );
}
