import type { PickedRule, SummaryView } from "../description";
import { percentOf } from "./controls";
import { Conditions } from "./Headline";

interface Choosing {
  selected: number | null;
  choose: ((position: number) => void) | null;
}

export function PickedRules({
  classes,
  ...choosing
}: { classes: SummaryView["classes"] } & Choosing) {
  return (
    <table class="aw-picked">
      <thead>
        <tr>
          <th scope="col">Rules, by prediction</th>
          <th scope="col" class="aw-number">
            Adds
          </th>
          <th scope="col" class="aw-number">
            Covered so far
          </th>
          <th scope="col" class="aw-number">
            Precision
          </th>
        </tr>
      </thead>
      {classes.map(({ outcome, note, rules }) => (
        <tbody key={`${rules[0]?.position} ${outcome}`}>
          <tr>
            <td colSpan={4} class="aw-outcome">
              <span class="aw-joint">THEN</span> <b>{outcome}</b>{" "}
              <span class="aw-quiet">{note}</span>
            </td>
          </tr>
          {rules.map((rule) => (
            <Line key={rule.position} rule={rule} {...choosing} />
          ))}
        </tbody>
      ))}
    </table>
  );
}

function Line({ rule, selected, choose }: { rule: PickedRule } & Choosing) {
  const isOpen = rule.position === selected;
  const content = (
    <>
      <span class="aw-rank">{rule.number}</span>
      <span class="aw-rule">
        <Conditions conditions={rule.conditions} />
        {rule.accuracy && <span class="aw-quiet aw-rule-accuracy">{rule.accuracy}</span>}
      </span>
    </>
  );
  return (
    <tr class={isOpen ? "aw-sample aw-held" : "aw-sample"} title={rule.detail}>
      <td>
        {choose ? (
          <button
            type="button"
            class="aw-pick"
            aria-expanded={isOpen}
            onClick={() => choose(rule.position)}
          >
            {content}
          </button>
        ) : (
          <span class="aw-pick">{content}</span>
        )}
      </td>
      <td class="aw-number">{rule.adds_text}</td>
      <td class="aw-number">
        <span class="aw-track aw-step-bar aw-stacked">
          <span class="aw-fill" style={{ width: percentOf(rule.before) }} />
          <span class="aw-fill" style={{ width: percentOf(rule.adds) }} />
        </span>
        <span class="aw-step-text">{rule.total_text}</span>
      </td>
      <td class="aw-number">
        {rule.precision_text}
        <div class="aw-quiet">{rule.precision_count}</div>
      </td>
    </tr>
  );
}
