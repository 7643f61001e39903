// Small controls that several parts use.
import { useLayoutEffect, useRef } from "preact/hooks";
import { isShortcut } from "../host/keys";

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function percentOf(share: number): string {
  return `${(100 * share).toFixed(2)}%`;
}

export function Switch<Name extends string>(props: {
  label: string;
  /** The label of each. */
  options: Record<Name, string>;
  chosen: Name;
  choose(option: Name): void;
}) {
  return (
    <fieldset class="aw-switch" aria-label={props.label}>
      {(Object.keys(props.options) as Name[]).map((option) => (
        <button
          key={option}
          type="button"
          aria-pressed={option === props.chosen}
          onClick={() => props.choose(option)}
        >
          {props.options[option]}
        </button>
      ))}
    </fieldset>
  );
}

/** A text field that sends its value on Enter or on leaving, and keeps what is being typed. */
export function Field(props: {
  value: string;
  label: string;
  placeholder?: string;
  list?: string;
  takesFocus?: boolean;
  commit(text: string): void;
  leave?(): void;
}) {
  const input = useRef<HTMLInputElement>(null);
  const sent = useRef(props.value);
  useLayoutEffect(() => {
    sent.current = props.value;
    if (input.current) input.current.value = props.value;
  }, [props.value]);
  useLayoutEffect(() => {
    if (!props.takesFocus) return;
    input.current?.focus();
    input.current?.select();
  }, [props.takesFocus]);
  const commit = (text: string) => {
    if (text === sent.current) return;
    sent.current = text;
    props.commit(text);
  };
  return (
    <input
      ref={input}
      class="aw-field"
      aria-label={props.label}
      title={props.label}
      placeholder={props.placeholder}
      list={props.list}
      spellcheck={false}
      onBlur={(event) => commit(event.currentTarget.value)}
      onKeyDown={(event) => {
        const { key, currentTarget: field } = event;
        if ((key !== "Enter" && key !== "Escape") || isShortcut(event)) return;
        if (key === "Escape" && field.value === sent.current && !props.leave) return;
        event.preventDefault();
        if (key === "Escape") field.value = sent.current;
        commit(field.value);
        props.leave?.();
      }}
    />
  );
}

let serial = 0;

/** Unlike Preact's useId, unique across all the widgets of a page. */
export function useUniqueId(): string {
  const id = useRef("");
  id.current ||= `aw-${Math.random().toString(36).slice(2, 8)}-${serial++}`;
  return id.current;
}
