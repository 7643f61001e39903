import type { Plot } from "../description";
import { percentOf } from "./controls";

/** A feature's values in the data: those that meet the condition in colour, the row's marked. */
export function Distribution({ plot }: { plot: Plot }) {
  const isHistogram = plot.kind === "histogram";
  return (
    <div
      class={`aw-plot aw-${plot.kind}`}
      role="img"
      aria-label={plot.caption}
      title={plot.caption}
    >
      <div class="aw-bars">
        {plot.bars.map((bar, index) => (
          <span
            key={index}
            class={bar.inside > 0.5 ? "aw-inside" : undefined}
            title={bar.label || undefined}
            style={
              isHistogram
                ? { height: percentOf(bar.size), "--aw-inside": percentOf(bar.inside) }
                : { width: percentOf(bar.size) }
            }
          >
            {bar.size > 0.11 && bar.label}
          </span>
        ))}
      </div>
      <div class="aw-under">
        {plot.ends?.map((end, index) => (
          <span key={index}>{end}</span>
        ))}
        {plot.marker !== null && <i class="aw-marker" style={{ left: percentOf(plot.marker) }} />}
      </div>
    </div>
  );
}
