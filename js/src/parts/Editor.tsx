// The list of features, in which a rule's conditions and a row's values are changed.
import { useMemo, useRef, useState } from "preact/hooks";
import type { BoundsEditor, FeatureView, LabelsEditor } from "../description";
import { useSession } from "../state/session";
import { Field, useUniqueId } from "./controls";
import { breakable } from "./Tree";
import { Refusal } from "./WayBack";

const SEARCH_FROM = 12;
const MOST_LISTED = 30;

export function Editor({ isOpen }: { isOpen: boolean }) {
  const { view, context, kernel } = useSession();
  const [search, setSearch] = useState("");
  // Features keep their places during edits, and one that left the rule stays to be ticked again.
  const seen = useMemo(() => new Map<number, FeatureView>(), [context, view.threshold]);
  for (const [id, { condition: _, ...feature }] of seen) seen.set(id, feature);
  for (const feature of view.features) seen.set(feature.id, feature);
  if (!isOpen) return null;
  const wanted = search.trim().toLowerCase();
  const found = [...seen.values()].filter(({ name }) => name.toLowerCase().includes(wanted));
  const listed = found.filter(({ condition }, place) => condition || place < MOST_LISTED);
  const isRow = view.noun === "row";
  const part = { text: "word", image: "patch" }[view.noun];
  return (
    <div class="aw-editor aw-fades">
      {kernel && (
        <p class="aw-quiet">
          {isRow
            ? "Tick a feature to put it in the rule. Click a value or a condition to change it."
            : `Click a ${part} above to add it to the rule or take it out.`}
        </p>
      )}
      <Cutoffs />
      {seen.size > SEARCH_FROM && (
        <p class="aw-more aw-search">
          <input
            class="aw-field"
            type="search"
            aria-label="Search the features"
            placeholder="Search"
            value={search}
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
          <span class="aw-quiet" role="status">
            {listed.length} of {seen.size} shown
          </span>
        </p>
      )}
      <ul>
        {listed.map((feature) => (
          <Line key={feature.id} feature={feature} hasValue={isRow} />
        ))}
      </ul>
    </div>
  );
}

function Cutoffs() {
  const { view, kernel } = useSession();
  if (!kernel || !view.cutoffs.length) return null;
  return (
    <p class="aw-more">
      Cut the prediction at
      {view.cutoffs.map((cutoff, place) => (
        <Field
          key={place}
          value={cutoff}
          label={`Cut-off ${place + 1}`}
          commit={(text) =>
            kernel.channel.request({ type: "cutoffs", texts: view.cutoffs.with(place, text) })
          }
        />
      ))}
    </p>
  );
}

function Line({ feature, hasValue }: { feature: FeatureView; hasValue: boolean }) {
  const { kernel } = useSession();
  const [isEditing, setEditing] = useState(false);
  const chip = useRef<HTMLButtonElement>(null);
  const { condition, name, id } = feature;
  const editor = kernel && condition && feature.editor;
  return (
    <li class={condition ? "aw-held" : "aw-free"}>
      {kernel && (feature.offered || condition) ? (
        <label class="aw-name">
          <input
            type="checkbox"
            checked={kernel.isKept(id)}
            onChange={() => kernel.toggle(id, !kernel.isKept(id))}
          />
          <span>{breakable(name)}</span>
        </label>
      ) : (
        <span class="aw-name">{breakable(name)}</span>
      )}
      {hasValue && <Value feature={feature} />}
      {editor ? (
        <button
          type="button"
          ref={chip}
          class="aw-chip"
          title="Change this condition"
          aria-expanded={isEditing}
          onClick={() => setEditing(!isEditing)}
        >
          {breakable(condition)}
        </button>
      ) : (
        hasValue && (
          <span class={condition ? "aw-chip" : "aw-quiet"}>
            {condition ?? (feature.offered ? "" : "kept out of rules")}
          </span>
        )
      )}
      {editor && isEditing && (
        <ConditionEditor
          feature={feature}
          editor={editor}
          close={() => {
            setEditing(false);
            chip.current?.focus();
          }}
        />
      )}
      <Refusal feature={id} />
    </li>
  );
}

function Value({ feature }: { feature: FeatureView }) {
  const { kernel } = useSession();
  const [isEditing, setEditing] = useState(false);
  const wantsFocus = useRef(false);
  const list = useUniqueId();
  if (!kernel || feature.entry === undefined) {
    return (
      <span class="aw-value" title={feature.value}>
        {feature.value}
      </span>
    );
  }
  if (!isEditing) {
    return (
      <button
        type="button"
        class="aw-value"
        title={`${feature.value}: try another value`}
        ref={(button) => {
          if (button && wantsFocus.current) button.focus();
          if (button) wantsFocus.current = false;
        }}
        onClick={() => setEditing(true)}
      >
        {feature.value}
      </button>
    );
  }
  return (
    <span onFocusOut={({ target }) => target instanceof HTMLInputElement && setEditing(false)}>
      <Field
        takesFocus
        value={feature.entry}
        label={`Value of ${feature.name}`}
        placeholder="missing"
        list={list}
        commit={(text) => kernel.channel.request({ type: "value", feature: feature.id, text })}
        leave={() => {
          wantsFocus.current = true;
          setEditing(false);
        }}
      />
      <datalist id={list}>
        {feature.options?.map((option) => (
          <option key={option} value={option} />
        ))}
      </datalist>
    </span>
  );
}

function ConditionEditor(props: {
  feature: FeatureView;
  editor: BoundsEditor | LabelsEditor;
  close(): void;
}) {
  const { kernel } = useSession();
  const { editor } = props;
  const first = useRef(editor.kind === "bounds" && editor.low ? "low" : "high");
  const { id: feature, name } = props.feature;
  return (
    <fieldset
      class="aw-condition-editor"
      aria-label={`Condition on ${name}`}
      onKeyDown={(event) => {
        if (event.key !== "Escape") return;
        event.preventDefault();
        props.close();
      }}
    >
      {editor.kind === "labels"
        ? editor.choices.map(({ label, chosen, locked }, choice) => (
            <label key={label} title={locked ? "This row's own value" : undefined}>
              <input
                type="checkbox"
                checked={chosen}
                disabled={locked}
                onChange={() => kernel?.channel.request({ type: "label", feature, choice })}
              />
              {label}
            </label>
          ))
        : (["low", "high"] as const).map((side, index) => (
            <span key={side}>
              {index ? "and " : ""}
              {editor.signs[index]}{" "}
              <Field
                takesFocus={side === first.current}
                value={editor[side]}
                label={`${index ? "Upper" : "Lower"} bound of ${name}`}
                placeholder="no bound"
                commit={(text) => kernel?.channel.request({ type: "bound", feature, side, text })}
              />
            </span>
          ))}
      {editor.kind === "labels" && editor.has_others && (
        <Field
          key={editor.choices.length}
          value=""
          label={`Another label of ${name}, to tick or untick`}
          placeholder="another label"
          commit={(text) => kernel?.channel.request({ type: "label", feature, text })}
        />
      )}
    </fieldset>
  );
}
