import { useMemo, useRef, useState } from "preact/hooks";
import type { FeatureView, Rung } from "../description";
import { useSection, useSession } from "../state/session";
import { conditionsOf } from "./conditions";
import { Fold, percentOf, Scroller } from "./controls";
import { Distribution } from "./Distribution";
import { ConditionEditor, ValueCell } from "./Editors";
import { Refusal } from "./Headline";

const FREE_SHOWN = 2;
const SEARCH_FROM = 12;
const MOST_LISTED = 30;

export function Ladder() {
  const { view, context } = useSession();
  // A feature that has just been unticked stays in sight, to be ticked again.
  const touched = useMemo(() => new Set<number>(), [context, view.threshold]);
  for (const { id } of conditionsOf(view)) touched.add(id);
  const [isOpen, toggle] = useSection("features");
  const [search, setSearch] = useState("");
  const isTable = view.instance.kind === "table";
  const free = view.features.filter((feature) => !feature.condition);
  const wanted = search.trim().toLowerCase();
  const found = free.filter((feature) => feature.name.toLowerCase().includes(wanted));
  const leading = free.filter(({ id }) => !touched.has(id)).slice(0, FREE_SHOWN);
  const folded = free.filter(
    (each) => leading.includes(each) || touched.has(each.id) || view.changed.includes(each.id),
  );
  const listed = isOpen ? found.slice(0, MOST_LISTED) : folded;
  return (
    <div class="aw-ladder">
      <Scroller label="The rule, step by step">
        <table>
          <thead>
            <tr>
              <th scope="col">{isTable ? "Feature" : "Kept"}</th>
              {isTable && <th scope="col">This row</th>}
              {isTable && <th scope="col">Condition</th>}
              {isTable && (
                <th scope="col" class="aw-wide-only">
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
              <th scope="row" colSpan={isTable ? 3 : 1}>
                no condition
              </th>
              {isTable && <td class="aw-wide-only" />}
              <RungCells rung={view.base} />
            </tr>
            {[...conditionsOf(view), ...listed].map((feature) => (
              <Line key={feature.id} feature={feature} isTable={isTable} />
            ))}
          </tbody>
        </table>
      </Scroller>
      {free.length > folded.length && (
        <div class="aw-more">
          <Fold isOpen={isOpen} toggle={toggle}>
            {isOpen ? "Fewer features" : `${free.length - folded.length} more`}
            {!isOpen && (free.length - folded.length > 1 ? " features" : " feature")}
          </Fold>
          {isOpen && (free.length > SEARCH_FROM || search) && (
            <>
              <input
                class="aw-field"
                type="search"
                aria-label="Search the features"
                placeholder="Search"
                value={search}
                onInput={(event) => setSearch(event.currentTarget.value)}
              />
              <span class="aw-quiet" role="status">
                {listed.length} of {free.length} shown
              </span>
            </>
          )}
        </div>
      )}
    </div>
  );
}

function Line({ feature, isTable }: { feature: FeatureView; isTable: boolean }) {
  const { kernel } = useSession();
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
                checked={Boolean(condition)}
                onChange={() => kernel.edit({ type: "toggle", feature: id })}
              />
              {name}
            </label>
          ) : (
            <span class="aw-name">{name}</span>
          )}
        </th>
        {isTable && <ValueCell feature={feature} />}
        {isTable && (
          <td>
            {editor ? (
              <button
                type="button"
                ref={chip}
                class="aw-chip"
                title="Change this condition"
                aria-expanded={isEditing}
                onClick={() => setEditing(!isEditing)}
              >
                {condition.phrase}
              </button>
            ) : (
              <span class={condition ? "aw-chip" : "aw-free-note"}>
                {condition?.phrase ?? (feature.offered ? "free to vary" : "kept out of rules")}
              </span>
            )}
          </td>
        )}
        {isTable && (
          <td class="aw-wide-only aw-where">
            {condition?.plot && <Distribution plot={condition.plot} />}
          </td>
        )}
        {condition ? <RungCells rung={condition.rung} /> : <td colSpan={2} />}
      </tr>
      {editor && isEditing && (
        <tr class="aw-held aw-editing">
          <td colSpan={6}>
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
          <td colSpan={6}>
            <Refusal feature={id} />
          </td>
        </tr>
      )}
    </>
  );
}

function RungCells({ rung }: { rung: Rung }) {
  return (
    <>
      <td class="aw-number" title={rung.detail}>
        <span class="aw-track aw-rung">
          <span class="aw-fill" style={{ width: percentOf(rung.precision ?? 0) }} />
        </span>
        <span class="aw-rung-text">{rung.precision_text}</span>
      </td>
      <td class="aw-number">{rung.coverage_text}</td>
    </>
  );
}
