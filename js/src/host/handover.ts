// Exactly one of the live view and its static snapshot is visible.
import { type Eventual, listen, type Model, type Setup } from "../state/model";

const STALE_AFTER = 2000; // ms that a snapshot may lag behind the view
const [FIRST_RETRY, LAST_RETRY] = [1000, 32_000]; // ms without an answer, before greeting again
const STALE =
  "The copy saved with this notebook shows an earlier result. Run the cell again to update it.";

export interface Stamped {
  _setup: Setup;
  _result: Eventual<{ stamp: number }>;
}

/** Voila and Output widgets never update a snapshot, but nor do they save it. */
function isSavedWithNotebook(snapshot: Element): boolean {
  return snapshot.closest(".jp-NotebookPanel") !== null && !snapshot.closest(".widget-output");
}

/** Keeps `root` hidden behind its snapshot until a kernel answers. Returns the clean-up. */
export function handOver(model: Model<Stamped>, root: HTMLElement): () => void {
  const selector = `.aw-snapshot-${model.get("_setup").id}`;
  const style = document.createElement("style");
  // The snapshot's row of output goes too, but not an outer row that holds the view as well.
  const row = `.jp-OutputArea-child:has(${selector}):not(:has(.aw-host))`;
  style.textContent = `${selector},${row}{display:none!important}`;
  const note = document.createElement("p");
  note.className = "aw-stale-note";
  note.textContent = STALE;
  let [timer, retry] = [0, 0];

  const show = (isLive: boolean) => {
    // Inside a box, or in a host with no snapshot, there is nothing else to show.
    root.hidden = !isLive && document.querySelector(selector) !== null;
    if (root.hidden) style.remove();
    else document.head.append(style);
  };
  // After a page reload the notebook no longer knows which output to update.
  const checkAge = () => {
    const snapshots = [...document.querySelectorAll(selector)].filter(isSavedWithNotebook);
    const stamp = `aw-stamp-${model.get("_result")?.stamp}`;
    if (snapshots.every((snapshot) => snapshot.classList.contains(stamp))) note.remove();
    else root.shadowRoot?.querySelector(".aw")?.prepend(note);
  };
  const checkAgeSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(checkAge, STALE_AFTER);
  };
  // A greeting is lost if the host sends it before its connection to the kernel is ready.
  const greet = (wait = FIRST_RETRY) => {
    clearTimeout(retry);
    if (wait <= LAST_RETRY) retry = setTimeout(() => greet(2 * wait), wait);
    show(false);
    try {
      model.send({ type: "ping" });
    } catch {
      // The kernel is gone, so the snapshot stays.
    }
  };

  const stops = [
    listen(model, ["msg:custom"], (reply) => {
      if (reply.type !== "pong") return;
      clearTimeout(retry);
      show(true);
    }),
    listen(model, ["comm_live_update"], () => greet()),
    listen(model, ["change:_result"], checkAgeSoon),
  ];
  greet();
  checkAgeSoon();
  return () => {
    for (const stop of stops) stop();
    clearTimeout(timer);
    clearTimeout(retry);
    style.remove();
  };
}
