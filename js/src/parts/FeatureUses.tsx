import type { SummaryView } from "../description";
import { Breakable } from "./Breakable";
import { percentOf } from "./controls";

const ONE_LINE = 13; // characters of a name, in the panel beside the rules

/** How often anchors name each feature, beside its global importance. */
export function FeatureUses({ summary }: { summary: SummaryView }) {
  const bar = (share: number, text: string, style: string) => (
    <td>
      <span class="aw-bar-cell">
        <span class={`aw-track aw-step-bar ${style}`}>
          <span class="aw-fill" style={{ width: percentOf(share) }} />
        </span>
        {text}
      </span>
    </td>
  );
  const hasFlips = summary.features.some((feature) => feature.flips_text);
  return (
    <div
      class="aw-uses"
      data-wide={summary.features.some(({ name }) => name.length > 2 * ONE_LINE)}
    >
      <table>
        <thead>
          <tr>
            <th scope="col">Feature</th>
            <th scope="col">In anchors</th>
            {hasFlips && <th scope="col">Can flip alone</th>}
            <th scope="col">Importance</th>
          </tr>
        </thead>
        <tbody>
          {summary.features.map((feature) => (
            <tr key={feature.name}>
              <th scope="row" title={feature.name}>
                <Breakable text={feature.name} over={ONE_LINE} />
              </th>
              {bar(feature.use, feature.use_text, "")}
              {hasFlips && bar(feature.flips ?? 0, feature.flips_text ?? "", "")}
              {bar(feature.importance, feature.importance_text, "aw-global")}
            </tr>
          ))}
        </tbody>
      </table>
      <p class="aw-quiet">{summary.features_note}</p>
    </div>
  );
}
