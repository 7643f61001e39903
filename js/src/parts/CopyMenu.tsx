import { useEffect, useRef, useState } from "preact/hooks";
import { copy } from "../host/files";
import { useSession } from "../state/session";

export function CopyMenu() {
  const { view } = useSession();
  const [isOpen, setOpen] = useState(false);
  const [isCopied, setCopied] = useState(false);
  const [uncopied, setUncopied] = useState("");
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const timer = setTimeout(() => setCopied(false), isCopied ? 1500 : 0);
    return () => clearTimeout(timer);
  }, [isCopied]);

  const close = () => {
    setOpen(false);
    setUncopied("");
  };
  const choose = async (text: string) => {
    if (!(await copy(text))) return setUncopied(text);
    button.current?.focus();
    setCopied(true);
    close();
  };
  const isCertified = view.status === "found" || view.status === "unconditional";
  const forms = [
    ["As a sentence", isCertified ? view.sentence : `${view.sentence} (not certified)`],
    ["As a pandas query", view.query],
  ] as const;

  return (
    <fieldset
      class="aw-menu"
      aria-label="Copy"
      onFocusOut={(event) => event.currentTarget.contains(event.relatedTarget as Node) || close()}
      onKeyDown={(event) => {
        if (event.key !== "Escape") return;
        button.current?.focus();
        close();
      }}
    >
      <button
        ref={button}
        type="button"
        class="aw-button"
        aria-expanded={isOpen}
        aria-live="polite"
        onClick={() => setOpen(!isOpen)}
      >
        {isCopied ? "Copied ✓" : "Copy rule"}
      </button>
      {isOpen && (
        <div class="aw-popover">
          {forms.map(
            ([name, text]) =>
              text && (
                <button
                  key={name}
                  type="button"
                  // Safari does not focus a clicked button, which would close the menu first.
                  onMouseDown={(event) => event.preventDefault()}
                  onClick={() => choose(text)}
                >
                  {name}
                </button>
              ),
          )}
          {uncopied && (
            <label>
              The clipboard is not available here. Copy this:
              <textarea readOnly rows={3} value={uncopied} ref={(area) => area?.select()} />
            </label>
          )}
        </div>
      )}
    </fieldset>
  );
}
