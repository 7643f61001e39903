import { useMemo, useRef, useState } from "preact/hooks";
import type { FeatureView, Influence, StepView } from "../description";
import { useSection, useSession } from "../state/session";
import { Breakable } from "./Breakable";
import { conditionsOf, isCalm } from "./conditions";
import { Fold, percentOf, Scroller } from "./controls";
import { Distribution } from "./Distribution";
import { ConditionEditor, ValueCell } from "./Editors";
import { Refusal } from "./Headline";
import { ContributionCell } from "./Reasons";

const FREE_SHOWN = 2;
const MAIN_SHOWN = 4;
const SEARCH_FROM = 12;
const MOST_LISTED = 30;

export function Steps() {
  const { view, findings, context, kernel } = useSession();
  // A feature that has just been unticked stays in sight, to be ticked again.
  const touched = useMemo(() => new Set<number>(), [context, view.threshold]);
  for (const { id } of conditionsOf(view)) touched.add(id);
  const [isOpen, toggle] = useSection("features");
  const [search, setSearch] = useState("");
  const isTable = view.instance.kind === "table";
  const [isWhole, toggleWhole] = useSection("conditions");
  const held = conditionsOf(view);
  // A condition that has just been ticked must not vanish into the fold, nor any from a printout.
  const isFoldable = kernel && view.status !== "evaluated" && held.length > view.conditions_shown;
  const wanted = isOpen ? search.trim().toLowerCase() : "";
  const isWanted = ({ name }: FeatureView) => name.toLowerCase().includes(wanted);
  const heldShown = isFoldable && !isWhole ? held.slice(0, view.conditions_shown) : held;
  const reasons = findings?.reasons;
  const influences = findings?.influences ?? [];
  const ranks = new Map(
    influences.flatMap((each, rank) => each.features.map((name) => [name, rank])),
  );
  const rankOf = ({ name }: FeatureView) => ranks.get(name) ?? ranks.size;
  const free = view.features
    .filter((feature) => !feature.condition)
    .sort((a, b) => rankOf(a) - rankOf(b));
  const unseen = wanted ? [...held.slice(heldShown.length), ...free] : free;
  const found = unseen.filter(isWanted);
  const leading = free
    .filter(({ id }) => !touched.has(id))
    .filter(
      (each, place) =>
        place < FREE_SHOWN ||
        (place < MAIN_SHOWN && !isCalm(view) && influences[rankOf(each)]?.is_main),
    );
  const folded = free.filter(
    (each) => leading.includes(each) || touched.has(each.id) || view.changed.includes(each.id),
  );
  const listed = isOpen ? found.slice(0, MOST_LISTED) : folded;
  const lines = [...heldShown, ...listed];
  const line = (feature: FeatureView) => (
    <Line
      key={feature.id}
      feature={feature}
      isTable={isTable}
      influence={influences[rankOf(feature)]}
      isFirst={lines.find((each) => rankOf(each) === rankOf(feature)) === feature}
    />
  );
  const span = isTable ? (reasons ? 4 : 3) : 1;
  const last = held.at(-1);
  const fold = isFoldable && last && (
    <tr key="fold" class="aw-held aw-folded">
      <td colSpan={span}>
        <Fold isOpen={isWhole} toggle={toggleWhole}>
          {isWhole ? "Fewer conditions" : `${held.length - heldShown.length} more conditions`}
        </Fold>
      </td>
      {isTable && <td class="aw-wide-only" />}
      {isWhole ? <td colSpan={2} /> : <StepCells step={last.condition.step} />}
    </tr>
  );
  const above = wanted ? heldShown.filter(isWanted).length : 0;
  // Above its results, so that it stays put as they shrink and they start right under it.
  const searchLine = isOpen && (free.length > SEARCH_FROM || search) && (
    <tr key="search" class="aw-search">
      <td colSpan={span + (isTable ? 3 : 2)}>
        <input
          class="aw-field"
          type="search"
          aria-label="Search the features"
          placeholder="Search"
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />{" "}
        <span class="aw-quiet" role="status">
          {listed.length} of {unseen.length} shown
          {above > 0 && `, and ${above} in the rule above`}
        </span>
      </td>
    </tr>
  );
  return (
    <div class="aw-steps">
      <Scroller label="The rule, step by step">
        <table>
          <thead>
            <tr>
              <th scope="col">{isTable ? "Feature" : "Kept"}</th>
              {isTable && <th scope="col">This row</th>}
              {reasons && (
                <th scope="col" title={reasons.note}>
                  {reasons.heading}
                </th>
              )}
              {isTable && (
                <th scope="col" class="aw-condition">
                  Condition
                </th>
              )}
              {isTable && (
                <th scope="col" class="aw-wide-only aw-where">
                  Where it sits in the data
                </th>
              )}
              <th scope="col" class="aw-number">
                Precision so far
              </th>
              <th scope="col" class="aw-number">
                Coverage
              </th>
            </tr>
          </thead>
          <tbody>
            <tr class="aw-base">
              <th scope="row" colSpan={span}>
                no condition
              </th>
              {isTable && <td class="aw-wide-only" />}
              <StepCells step={view.base} />
            </tr>
            {[...heldShown.map(line), fold, searchLine, ...listed.map(line)]}
          </tbody>
        </table>
      </Scroller>
      {free.length > folded.length && (
        <div class="aw-more">
          <Fold isOpen={isOpen} toggle={toggle}>
            {isOpen ? "Fewer features" : `${free.length - folded.length} more`}
            {!isOpen && (free.length - folded.length > 1 ? " features" : " feature")}
          </Fold>
        </div>
      )}
    </div>
  );
}

function Line(props: {
  feature: FeatureView;
  isTable: boolean;
  influence?: Influence;
  isFirst: boolean;
}) {
  const { feature, isTable, influence } = props;
  const { kernel, findings } = useSession();
  const columns = findings?.reasons ? 7 : 6;
  const [isEditing, setEditing] = useState(false);
  const chip = useRef<HTMLButtonElement>(null);
  const { condition, name, id } = feature;
  const editor = kernel && condition?.editor;
  return (
    <>
      <tr class={condition ? "aw-held" : "aw-free"}>
        <th scope="row" title={name}>
          {kernel && (feature.offered || condition) ? (
            <label class="aw-name">
              <input
                type="checkbox"
                checked={kernel.isKept(id)}
                onChange={() =>
                  kernel.edit({ type: "toggle", feature: id, on: !kernel.isKept(id) })
                }
              />
              <Breakable text={name} />
            </label>
          ) : (
            <span class="aw-name">
              <Breakable text={name} />
            </span>
          )}
        </th>
        {isTable && <ValueCell feature={feature} />}
        {findings?.reasons && <ContributionCell influence={influence} isFirst={props.isFirst} />}
        {!condition && (
          <td colSpan={4} class="aw-free-note">
            {feature.offered ? "not in the rule" : "kept out of rules"}
            {influence?.flip_text && " · "}
            <span class={influence?.flips ? "aw-flips" : ""}>{influence?.flip_text}</span>
          </td>
        )}
        {isTable && condition && (
          <td class="aw-condition">
            {editor ? (
              <button
                type="button"
                ref={chip}
                class="aw-chip"
                title="Change this condition"
                aria-expanded={isEditing}
                onClick={() => setEditing(!isEditing)}
              >
                <Breakable text={condition.phrase} />
              </button>
            ) : (
              <span class="aw-chip">
                <Breakable text={condition.phrase} />
              </span>
            )}
          </td>
        )}
        {isTable && condition && (
          <td class="aw-wide-only aw-where">
            {condition.plot && <Distribution plot={condition.plot} />}
          </td>
        )}
        {condition && <StepCells step={condition.step} />}
      </tr>
      {editor && isEditing && (
        <tr class="aw-held aw-editing">
          <td colSpan={columns}>
            <ConditionEditor
              feature={feature}
              editor={editor}
              close={() => {
                setEditing(false);
                chip.current?.focus();
              }}
            />
          </td>
        </tr>
      )}
      {kernel?.refusal?.feature === id && (
        <tr class="aw-refused">
          <td colSpan={columns}>
            <Refusal feature={id} />
          </td>
        </tr>
      )}
    </>
  );
}

function StepCells({ step }: { step: StepView }) {
  return (
    <>
      <td class="aw-number" title={step.detail}>
        <span class="aw-track aw-step-bar">
          <span class="aw-fill" style={{ width: percentOf(step.precision ?? 0) }} />
        </span>
        <span class="aw-step-text">{step.precision_text}</span>
      </td>
      <td class="aw-number">{step.coverage_text}</td>
    </>
  );
}
