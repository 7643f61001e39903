import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Tree, View } from "../description";
import { useChannel } from "../state/channel";
import { useLiveSession } from "../state/live";
import { type AnchorTraits, listen, type Model, type SummaryTraits } from "../state/model";
import { PartsContext, useParts } from "../state/parts";
import type { SavedCase } from "../state/saved";
import { Activity, SaveButton } from "./Activity";
import { AnchorView, SavedAnchor } from "./AnchorView";
import { Drawing, PickContext } from "./Tree";

const TRAITS = ["selected", "_detail", "_result"];

export function LiveSummary({ model }: { model: Model<SummaryTraits> }) {
  // Saved notebooks store the traits, so `_result` has no examples. The whole comes by message.
  const [whole, setWhole] = useState<SummaryTraits["_result"]>(null);
  useLayoutEffect(
    () =>
      listen(model, ["msg:custom"], (reply) => {
        if (reply.type === "result") setWhole(reply.result as SummaryTraits["_result"]);
      }),
    [model],
  );
  const own = useChannel(model, TRAITS);
  const [live, setLive] = useState<{ id: string; model: Model<AnchorTraits> } | null>(null);
  const selected = model.get("selected");
  const detail = model.get("_detail")?.selected === selected ? model.get("_detail") : {};
  const id = detail.model;
  useEffect(() => {
    // Until the live view arrives, or in a host that cannot nest widgets, the stored one shows.
    if (!id) return;
    model.widget_manager?.get_model(id).then(
      (found) => setLive({ id, model: found }),
      () => setLive(null),
    );
  }, [model, id]);
  const session = useLiveSession(live && live.id === id ? live.model : null);
  useLayoutEffect(() => live?.model.send({ type: "ping" }), [live]);

  const result = whole ?? model.get("_result");
  if (!result?.card) return null;
  const select = (position: number | null) => {
    model.set("selected", position);
    model.save_changes();
  };
  // The open rule's channel saves after whatever was asked of that rule, such as a threshold.
  const saver = (!own.isSaving && session?.kernel?.channel) || own;
  return (
    <SummaryCard
      card={result.card}
      views={result.views}
      selected={selected}
      select={select}
      note={detail.note}
      isLive={Boolean(session)}
      actions={
        <span class="aw-actions">
          {saver.isSaving && <Activity channel={saver} isThreaded />}
          <SaveButton channel={saver} />
        </span>
      }
    >
      {session && <AnchorView key={id} session={session} isInside />}
    </SummaryCard>
  );
}

export function SavedSummary(props: {
  card: Tree;
  views: View[];
  /** The rule that was open, as it was shown. */
  opened?: (SavedCase & { position: number; note: string }) | null;
}) {
  const [selected, select] = useState(props.opened?.position ?? null);
  const opened = props.opened?.position === selected ? props.opened : null;
  return (
    <SummaryCard {...props} selected={selected} select={select} note={opened?.note}>
      {opened && <SavedAnchor {...opened} />}
    </SummaryCard>
  );
}

function SummaryCard(props: {
  card: Tree;
  views: View[];
  selected: number | null;
  select(position: number | null): void;
  note?: string;
  isLive?: boolean;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}) {
  const { card, views, selected, select } = props;
  const stored = selected === null ? undefined : views[selected];
  const parts = useParts(views.length ? ["pickable"] : []);
  const detail = useRef<HTMLDivElement>(null);
  const choose = (position: number) => {
    select(position === selected ? null : position);
    requestAnimationFrame(() =>
      detail.current?.firstElementChild?.scrollIntoView({ block: "center" }),
    );
  };
  return (
    <>
      <div class="aw-card aw-panel">
        {props.actions}
        <PartsContext.Provider value={parts}>
          <PickContext.Provider value={views.length ? { selected, choose } : null}>
            <Drawing tree={card} />
          </PickContext.Provider>
        </PartsContext.Provider>
      </div>
      {selected !== null && stored && (
        <div ref={detail} class="aw-detail">
          <p class="aw-detail-title">
            Rule {selected + 1}, on{" "}
            {props.isLive ? "the real row that it was found for (never saved)" : "a made-up row"}
          </p>
          {props.note && <p class="aw-notice">{props.note}</p>}
          {props.children || <SavedAnchor key={selected} view={stored} />}
        </div>
      )}
    </>
  );
}
