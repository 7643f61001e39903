// Which keys stay in a view, and which go on to the notebook.

const KEPT = "data-lm-suppress-shortcuts"; // the mark that JupyterLab looks for
const TEXT_FIELDS = "textarea, input:not([type=checkbox], [type=range])";
const MOVING = /^(Arrow|Page|Home|End)/;
const ERASING = /^(Backspace|Delete)$/;
const EDITING_LETTERS = /^[acvxyz]$/i;

/** Such as Ctrl+S or Shift+Enter. */
export function isShortcut(event: KeyboardEvent): boolean {
  const { key, ctrlKey, metaKey, altKey, shiftKey } = event;
  return ctrlKey || metaKey || altKey || (shiftKey && key === "Enter");
}

function isUsedBy(control: Element, event: KeyboardEvent): boolean {
  const { key } = event;
  const isCharacter = key.length === 1;
  if (control.matches(TEXT_FIELDS)) {
    if (event.isComposing || MOVING.test(key) || ERASING.test(key)) return true;
    // Many keyboards need Alt, or AltGr, for some of their characters.
    if (isCharacter && (event.altKey || EDITING_LETTERS.test(key))) return true;
  }
  if (isShortcut(event)) return false;
  if (key === "Escape") return control.closest(".aw-menu:has(.aw-popover)") !== null;
  if (MOVING.test(key)) return control.matches("[type=range], [role=tab], .aw-scroller");
  // A character that misses its field must not cut the cell (X) or turn it into a heading (1).
  return isCharacter || key === "Enter";
}

/** A control can also keep a key by preventing its default. Returns the clean-up. */
export function keepKeys(host: HTMLElement): () => void {
  const mark = (event: KeyboardEvent) => {
    const control = host.shadowRoot?.activeElement;
    host.toggleAttribute(KEPT, Boolean(control && isUsedBy(control, event)));
  };
  // On the window, to come before a notebook that captures keys on the document.
  addEventListener("keydown", mark, true);
  host.addEventListener("keydown", (event) => {
    if (host.hasAttribute(KEPT) || event.defaultPrevented) event.stopPropagation();
  });
  return () => removeEventListener("keydown", mark, true);
}
