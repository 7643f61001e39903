// The entry point, for anywidget and for saved reports.
import { unpack } from "./host/files";
import { handOver, type Stamped } from "./host/handover";
import { mount } from "./host/mount";
import { LiveAnchor, SavedAnchor } from "./parts/AnchorView";
import { LiveSummary, SavedSummary } from "./parts/SummaryView";
import { showReview } from "./review/cases";
import { type AnchorTraits, listen, type Model, type SummaryTraits } from "./state/model";
import "./styles/outer.css";
import type { Tree, View } from "./description";
import type { SavedCase } from "./state/saved";

type Report =
  | ({ kind: "anchor" } & SavedCase)
  | { kind: "summary"; card: Tree; views: View[] }
  | { kind: "review"; summary: Tree | null };

async function showReport(packed: string): Promise<void> {
  const report = await unpack<Report | null>(packed);
  document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
  if (!report) return; // a page that is only to be read
  if (report.kind === "review") showReview();
  const parent = document.getElementById("aw-report");
  if (!parent) return;
  parent.replaceChildren();
  if (report.kind === "anchor") mount(parent, <SavedAnchor {...report} />);
  else if (report.kind === "summary") mount(parent, <SavedSummary {...report} />);
  else if (report.summary) mount(parent, <SavedSummary card={report.summary} views={[]} />);
}

// A report's page has no way to import from an inline module.
Object.assign(globalThis, { anchorsWidgetReport: showReport });

type EitherModel = Model<AnchorTraits> & Model<SummaryTraits>;

function showLive(model: EitherModel, el: HTMLElement): () => void {
  const isSummary = model.get("_setup").kind === "summary";
  const [root, unmount] = mount(
    el,
    isSummary ? <LiveSummary model={model} /> : <LiveAnchor model={model} />,
  );
  const takeBack = handOver(model as Model<Stamped>, root);
  return () => {
    takeBack();
    unmount();
  };
}

export default {
  render({ model, el }: { model: EitherModel; el: HTMLElement }) {
    let remove: (() => void) | undefined;
    // VS Code can ask for a view before the widget's traits have arrived.
    const showOnceReady = () => {
      if (Object.keys(model.get("_setup") ?? {}).length) remove ??= showLive(model, el);
    };
    const stopWaiting = listen(model as Model<Stamped>, ["change:_setup"], showOnceReady);
    showOnceReady();
    return () => {
      stopWaiting();
      remove?.();
    };
  },
};
