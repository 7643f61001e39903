import { type Kernel, useSession } from "../state/session";
import { SaveButton } from "./Activity";
import { CopyMenu } from "./CopyMenu";
import { capitalised, Field } from "./controls";
import { Drawing } from "./Tree";

export function Header({ canSave }: { canSave: boolean }) {
  const { view, kernel } = useSession();
  return (
    <div class="aw-header">
      {kernel && kernel.rows > 1 ? (
        <Stepper kernel={kernel} />
      ) : (
        <span class="aw-stepper aw-quiet">{view.subject}</span>
      )}
      <Drawing tree={view.header} />
      <span class="aw-actions">
        <CopyMenu />
        {kernel && canSave && <SaveButton channel={kernel.channel} />}
      </span>
    </div>
  );
}

function Stepper({ kernel }: { kernel: Kernel }) {
  const { noun, label } = useSession().view;
  const exists = (index: number) => index >= 0 && index < kernel.rows;
  // The kernel reads what was typed, and its answer then takes the place of that text.
  const typed = kernel.channel.pending.findLast((request) => request.type === "go")?.text;
  const arrow = (step: number, name: string) => (
    <button
      type="button"
      class={`aw-button aw-${name.toLowerCase()}`}
      aria-label={`${name} ${noun}`}
      aria-disabled={!exists(kernel.index + step)}
      onClick={() => exists(kernel.index + step) && kernel.setIndex(kernel.index + step)}
    />
  );
  return (
    <span class="aw-stepper">
      <span class="aw-quiet">{capitalised(noun)}</span>
      {arrow(-1, "Previous")}
      <Field
        value={typed ?? (label || String(kernel.index))}
        label={`Go to a ${noun} by its ${label ? "index label" : "position"}, or by its place, as in #1`}
        commit={(text) => kernel.channel.request({ type: "go", text })}
      />
      {arrow(1, "Next")}
      <span class="aw-quiet">
        #{(kernel.index + 1).toLocaleString("en")} of {kernel.rows.toLocaleString("en")}
      </span>
    </span>
  );
}
