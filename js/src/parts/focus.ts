import { useLayoutEffect, useRef } from "preact/hooks";

/**
 * Keeps the focus in a view as it is redrawn: on a control that has moved, or on the view itself
 * when the control is gone. From the page's body, the next key would be a notebook's shortcut.
 */
export function useKeptFocus() {
  const holder = useRef<HTMLDivElement>(null);
  const root = holder.current?.getRootNode() as ShadowRoot | undefined;
  const focused = root?.activeElement;
  const wasInside = focused instanceof HTMLElement && holder.current?.contains(focused);
  useLayoutEffect(() => {
    if (!wasInside || document.activeElement !== document.body) return;
    (focused.isConnected ? focused : holder.current)?.focus({ preventScroll: true });
  });
  return holder;
}

/** Scrolls to an element whenever it has `news` for a user who is working in its view. */
export function useBroughtIntoSight<Kind extends HTMLElement>(news: unknown) {
  const element = useRef<Kind>(null);
  useLayoutEffect(() => {
    const isInUse = element.current?.closest(".aw-card")?.matches(":focus-within");
    if (news && isInUse) element.current?.scrollIntoView({ block: "nearest" });
  }, [news]);
  return element;
}
