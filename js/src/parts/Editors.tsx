import { useRef, useState } from "preact/hooks";
import type { BoundsEditor, FeatureView, LabelsEditor } from "../description";
import { useSession } from "../state/session";
import { Field, useUniqueId } from "./controls";

export function ValueCell({ feature }: { feature: FeatureView }) {
  const { view, kernel } = useSession();
  const [isEditing, setEditing] = useState(false);
  const wantsFocus = useRef(false);
  const list = useUniqueId();
  const style = view.changed.includes(feature.id) ? "aw-value aw-changed" : "aw-value";
  if (!kernel || !feature.editable) {
    return (
      <td title={feature.value}>
        <span class={style}>{feature.value}</span>
      </td>
    );
  }
  if (!isEditing) {
    return (
      <td>
        <button
          type="button"
          class={style}
          title={`${feature.value}: try another value`}
          ref={(button) => {
            if (button && wantsFocus.current) button.focus();
            if (button) wantsFocus.current = false;
          }}
          onClick={() => setEditing(true)}
        >
          {feature.value}
        </button>
      </td>
    );
  }
  return (
    <td onFocusOut={({ target }) => target instanceof HTMLInputElement && setEditing(false)}>
      <Field
        takesFocus
        value={feature.entry ?? feature.value}
        label={`Value of ${feature.name}`}
        placeholder="missing"
        list={list}
        commit={(text) => kernel.edit({ type: "value", feature: feature.id, text })}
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
    </td>
  );
}

export function ConditionEditor(props: {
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
      class="aw-editor"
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
                onChange={() => kernel?.edit({ type: "label", feature, choice })}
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
                commit={(text) => kernel?.edit({ type: "bound", feature, side, text })}
              />
            </span>
          ))}
      {editor.kind === "labels" && editor.has_others && (
        <Field
          key={editor.choices.length}
          value=""
          label={`Another label of ${name}, to tick or untick`}
          placeholder="another label"
          commit={(text) => kernel?.edit({ type: "label", feature, text })}
        />
      )}
    </fieldset>
  );
}
