// The entry point, for anywidget and for saved reports.
import { type ComponentChild, render } from "preact";
import { unpack } from "./host/files";
import { handOver, type Stamped } from "./host/handover";
import { keepKeys } from "./host/keys";
import { LiveAnchor, SavedAnchor } from "./parts/AnchorView";
import { LiveSummary, SavedSummary } from "./parts/SummaryView";
import { withExamples } from "./state/examples";
import type { AnchorTraits, Model, SummaryTraits } from "./state/model";
import "./styles/index.css";
import type { FindingsView, PathPart, SummaryView, View } from "./description";

type Report =
  | { kind: "anchor"; view: View; path: PathPart; findings: FindingsView | null }
  | { kind: "summary"; summary: SummaryView; views: View[] };

function mount(parent: HTMLElement, content: ComponentChild): [HTMLElement, () => void] {
  const root = document.createElement("div");
  const holder = document.createElement("div");
  root.className = "aw tex2jax_ignore mathjax_ignore";
  root.append(holder);
  keepKeys(root);
  parent.append(root);
  render(content, holder);
  return [
    root,
    () => {
      render(null, holder);
      root.remove();
    },
  ];
}

async function showReport(packed: string): Promise<void> {
  const report = await unpack<Report>(packed);
  const parent = document.getElementById("aw-report");
  if (!parent) return;
  parent.replaceChildren();
  document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
  mount(
    parent,
    report.kind === "anchor" ? <SavedAnchor {...report} /> : <SavedSummary {...report} />,
  );
}

// A report's page has no way to import from an inline module.
Object.assign(globalThis, { anchorsWidgetReport: showReport });

export default {
  render({ model, el }: { model: Model<AnchorTraits> & Model<SummaryTraits>; el: HTMLElement }) {
    const [summary, stopHearing] =
      model.get("_setup").kind === "summary" ? withExamples(model as Model<SummaryTraits>) : [];
    const [root, unmount] = mount(
      el,
      summary ? <LiveSummary model={summary} /> : <LiveAnchor model={model} />,
    );
    const takeBack = handOver(model as Model<Stamped>, root);
    return () => {
      takeBack();
      unmount();
      stopHearing?.();
    };
  },
};
