import { useState } from "preact/hooks";
import type { View } from "../description";
import { useSession } from "../state/session";
import { across, inWords, positionAt, STEP } from "./axis";
import { percentOf } from "./controls";

const TOPS = [0.002, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8];
const ROOM_FOR_WORDS = 0.24; // of the chart's width

/** Neighbouring positions that are drawn alike. Each reaches halfway to the next. */
interface Stretch {
  left: number;
  right: number;
  coverage: number | null;
}

const coverageOf = (view: View) => (view.status === "not_reached" ? null : view.coverage_share);
const touches = (a: Stretch, b: Stretch) => Math.abs(a.right - b.left) < 1e-6;

function stretchesOf(points: View[]): Stretch[] {
  const stretches: Stretch[] = [];
  for (const point of points) {
    const next = {
      left: across(point.threshold - STEP / 2),
      right: across(point.threshold + STEP / 2),
      coverage: coverageOf(point),
    };
    const last = stretches.at(-1);
    if (last && touches(last, next) && last.coverage === next.coverage) last.right = next.right;
    else stretches.push(next);
  }
  return stretches;
}

/** What lies between and beside the stretches. */
function gapsIn(stretches: Stretch[]): Stretch[] {
  return [...stretches, { left: 1 }]
    .map(({ left }, i) => ({ left: stretches[i - 1]?.right ?? 0, right: left, coverage: null }))
    .filter(({ left, right }) => right - left > 1e-6);
}

function summaryOf(point: View): string {
  const found = point.status === "not_reached" ? "no rule was found" : point.sentence;
  return `${inWords(point.threshold)}: ${found}`;
}

/** The coverage at each threshold, as a step line. */
export function Chart() {
  const { view, points, isFilling, setThreshold, kernel } = useSession();
  const [pointed, point] = useState<number | null>(null);
  const stretches = stretchesOf(points);
  const isFound = view.status !== "evaluated";
  const drawn = isFound ? [...points, view] : points;
  const most = Math.max(...drawn.map((each) => coverageOf(each) ?? 0), 0) || 1;
  const top = TOPS.find((each) => each >= most) ?? 1;
  let [line, area] = ["", ""];
  for (const [index, stretch] of stretches.entries()) {
    if (stretch.coverage === null) continue;
    const [before, y] = [stretches[index - 1], 1 - stretch.coverage / top];
    const goesOn = before && before.coverage !== null && touches(before, stretch);
    line += `${goesOn ? "L" : "M"}${stretch.left},${y}H${stretch.right}`;
    area += `M${stretch.left},1V${y}H${stretch.right}V1Z`;
  }
  const under = (event: MouseEvent) => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    return positionAt((event.clientX - left) / width);
  };
  const hovered = points.find((each) => each.threshold === pointed);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the slider does the same by keys
    <div
      class="aw-chart"
      role="img"
      aria-label="Coverage of the rule found at each threshold"
      title={hovered && summaryOf(hovered)}
      data-filling={isFilling}
      onMouseMove={(event) => point(under(event))}
      onMouseLeave={() => point(null)}
      onClick={(event) => {
        if (!isFound) kernel?.channel.request({ type: "reset", what: "rule" });
        setThreshold(under(event));
      }}
    >
      <div class="aw-axes">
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
          <path class="aw-area" d={area} />
          <path class="aw-line" d={line} />
        </svg>
        <Shaded kind="unreached" all={stretches.filter(({ coverage }) => coverage === null)}>
          no rule found
        </Shaded>
        <Shaded kind="unknown" all={gapsIn(stretches)}>
          {isFilling ? "searching…" : "not searched"}
        </Shaded>
        {pointed !== null && <span class="aw-guide" style={{ left: percentOf(across(pointed)) }} />}
        {isFound && (
          <span
            class={`aw-point aw-point-${view.status}`}
            style={{
              left: percentOf(across(view.threshold)),
              bottom: percentOf((coverageOf(view) ?? 0) / top),
            }}
          />
        )}
      </div>
    </div>
  );
}

function Shaded({ kind, all, children }: { kind: string; all: Stretch[]; children: string }) {
  return (
    <>
      {all.map(({ left, right }) => (
        <span
          key={left}
          class={`aw-stretch aw-${kind}`}
          style={{ left: percentOf(left), width: percentOf(right - left) }}
        >
          {right - left > ROOM_FOR_WORDS && children}
        </span>
      ))}
    </>
  );
}
