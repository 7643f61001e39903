import type { Gauge } from "../description";
import { useSection, useSession } from "../state/session";
import { Fold, percentOf } from "./controls";

export function Gauges() {
  const { view } = useSession();
  const [isHelping, toggleHelp] = useSection("help");
  return (
    <div class="aw-gauges aw-fades">
      <Meter gauge={view.precision} isHelping={isHelping} mark={view} />
      <Meter gauge={view.coverage} isHelping={isHelping} />
      <Fold isOpen={isHelping} toggle={toggleHelp}>
        What do these two mean?
      </Fold>
    </div>
  );
}

export function Meter(props: {
  gauge: Gauge;
  isHelping: boolean;
  mark?: { threshold: number; threshold_text: string };
}) {
  const { gauge, mark } = props;
  const [low, high] = gauge.interval ?? [0, 0];
  const against = mark ? `, against a threshold of ${mark.threshold_text}` : "";
  return (
    <div class={`aw-gauge aw-${gauge.name.toLowerCase()}`}>
      <div class="aw-gauge-head">
        <b>{gauge.name}</b>
        <span class="aw-quiet">{gauge.interval_text}</span>
        <span class="aw-figure">{gauge.text}</span>
      </div>
      {/* biome-ignore lint/a11y/useSemanticElements: a native meter cannot show a band and a tick */}
      <div
        class="aw-track"
        role="meter"
        aria-label={gauge.name}
        aria-valuemin={0}
        aria-valuemax={1}
        aria-valuenow={gauge.value ?? 0}
        aria-valuetext={gauge.text + against}
      >
        <div class="aw-fill" style={{ width: percentOf(gauge.value ?? 0) }} />
        {gauge.interval && (
          <div class="aw-band" style={{ left: percentOf(low), width: percentOf(high - low) }} />
        )}
        {mark && (
          <div
            class="aw-tick"
            title={`Threshold: ${mark.threshold_text}`}
            style={{ left: percentOf(mark.threshold) }}
          />
        )}
      </div>
      <p class="aw-quiet">{gauge.caption}</p>
      {props.isHelping && <p class="aw-help">{gauge.help}</p>}
    </div>
  );
}
