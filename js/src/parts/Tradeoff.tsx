import type { View } from "../description";
import { useSession } from "../state/session";
import { conditionsOf } from "./conditions";
import { percentOf, useUniqueId } from "./controls";
import { RuleChanges } from "./RuleChanges";

const LOWEST = 0.5;
const HIGHEST = 0.99;
const STEP_KEYS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowDown: -1,
  PageDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageUp: 1,
};

const across = (threshold: number) => Math.min((threshold - LOWEST) / (HIGHEST - LOWEST), 1);
const inWords = (threshold: number) => `${Number((100 * threshold).toFixed(4))}%`;

export function Tradeoff() {
  const { threshold, setThreshold, points, kernel } = useSession();
  const id = useUniqueId();
  // With no kernel, the slider can rest only on the thresholds that were saved.
  const stops = points.map((point) => point.threshold);
  const nearestStop = (value: number) =>
    stops.reduce((a, b) => (Math.abs(b - value) < Math.abs(a - value) ? b : a));
  return (
    <div class="aw-tradeoff">
      <div class="aw-gauge-head">
        <label for={id}>
          <b>Threshold</b>
        </label>
        <span class="aw-quiet">the precision to demand</span>
        <span class="aw-figure aw-threshold">{inWords(threshold)}</span>
      </div>
      <input
        id={id}
        class="aw-slider"
        type="range"
        min={LOWEST}
        max={HIGHEST}
        step={0.01}
        value={threshold}
        aria-valuetext={inWords(threshold)}
        style={{ "--aw-filled": percentOf(across(threshold)) }}
        onInput={({ currentTarget }) => {
          const value = currentTarget.valueAsNumber;
          if (!kernel) currentTarget.value = String(nearestStop(value));
          setThreshold(kernel ? value : nearestStop(value));
        }}
        onKeyDown={(event) => {
          const step = STEP_KEYS[event.key];
          if (kernel || !step) return;
          event.preventDefault();
          setThreshold(stops[stops.indexOf(threshold) + step] ?? threshold);
        }}
      />
      <Chart />
      <RuleChanges />
    </div>
  );
}

function Chart() {
  const { view, points, setThreshold, kernel } = useSession();
  const reached = points.filter((point) => point.status !== "not_reached");
  const most = Math.max(...reached.map((point) => point.coverage.value ?? 0), 0) || 1;
  const top = [0.002, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8].find((t) => t >= most) ?? 1;
  const height = (point: View) =>
    point.status === "not_reached" ? 0 : (point.coverage.value ?? 0) / top;
  const line = reached.map((point) => `${across(point.threshold)},${1 - height(point)}`);
  return (
    <fieldset class="aw-chart" aria-label="Coverage of the rule found at each threshold">
      <div class="aw-axes" aria-hidden="true">
        {[0, 0.5, 1].map((share) => (
          <span key={share} class="aw-level" style={{ bottom: percentOf(share) }}>
            <span>{inWords(top * share)}</span>
          </span>
        ))}
        {[0.5, 0.6, 0.7, 0.8, 0.9, 0.99].map((stop) => (
          <span key={stop} class="aw-stop" style={{ left: percentOf(across(stop)) }}>
            {inWords(stop)}
          </span>
        ))}
        <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
          <polyline points={line.join(" ")} />
        </svg>
      </div>
      {points.map((point) => {
        const count = conditionsOf(point).length;
        const isHere = point.threshold === view.threshold && view.status !== "evaluated";
        const words =
          point.status === "not_reached"
            ? "not reached"
            : `coverage ${point.coverage.text}, ${count} condition${count === 1 ? "" : "s"}`;
        return (
          <button
            key={point.threshold}
            type="button"
            class={`aw-point aw-point-${point.status}`}
            style={{ left: percentOf(across(point.threshold)), bottom: percentOf(height(point)) }}
            title={`${point.threshold_text}: ${words}`}
            aria-label={`Threshold ${point.threshold_text}: ${words}`}
            aria-current={isHere}
            // The slider reaches the same thresholds in one stop of the Tab key.
            tabIndex={-1}
            onClick={() => {
              if (view.status === "evaluated") kernel?.edit({ type: "reset", what: "rule" });
              setThreshold(point.threshold);
            }}
          />
        );
      })}
    </fieldset>
  );
}
