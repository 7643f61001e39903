import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useReducer, useRef, useState } from "preact/hooks";
import type { SummaryView, View } from "../description";
import { download } from "../host/files";
import { type AnchorTraits, listen, type Model, type SummaryTraits } from "../state/model";
import { LiveAnchor, SavedAnchor } from "./AnchorView";
import { FeatureUses } from "./FeatureUses";
import { Meter } from "./Gauges";
import { Facts } from "./Notes";
import { PickedRules } from "./PickedRules";

export function LiveSummary({ model }: { model: Model<SummaryTraits> }) {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const [live, setLive] = useState<{ id: string; model: Model<AnchorTraits> } | null>(null);
  const wantsReport = useRef(false);
  useLayoutEffect(
    () =>
      listen(model, ["change:selected", "change:_detail", "msg:custom"], (reply) => {
        if (reply?.type === "report" && reply.html && wantsReport.current) {
          wantsReport.current = false;
          download("summary-report.html", reply.html);
        }
        redraw();
      }),
    [model],
  );

  const { overview: summary, views } = model.get("_result");
  const selected = model.get("selected");
  const detail = model.get("_detail");
  const id = detail.selected === selected ? detail.model : undefined;
  useEffect(() => {
    // Until the live view arrives, or in a host that cannot nest widgets, the stored one shows.
    if (!id) return;
    model.widget_manager?.get_model(id).then(
      (found) => setLive({ id, model: found }),
      () => setLive(null),
    );
  }, [model, id]);
  useLayoutEffect(() => live?.model.send({ type: "ping" }), [live]);

  const select = (position: number | null) => {
    model.set("selected", position);
    model.save_changes();
  };
  const save = () => {
    wantsReport.current = true;
    model.send({ type: "report" });
  };
  return (
    <SummaryCard summary={summary} views={views} selected={selected} select={select} save={save}>
      {live && live.id === id && <LiveAnchor key={id} model={live.model} />}
    </SummaryCard>
  );
}

export function SavedSummary(props: { summary: SummaryView; views: View[] }) {
  const [selected, select] = useState<number | null>(null);
  return <SummaryCard {...props} selected={selected} select={select} />;
}

function SummaryCard(props: {
  summary: SummaryView;
  views: View[];
  selected: number | null;
  select(position: number | null): void;
  save?(): void;
  children?: ComponentChildren;
}) {
  const { summary, views, selected, select } = props;
  const stored = selected === null ? undefined : views[selected];
  const open = summary.classes
    .flatMap(({ rules }) => rules)
    .find(({ position }) => position === selected);
  const detail = useRef<HTMLDivElement>(null);
  const choose = (position: number) => {
    select(position === selected ? null : position);
    requestAnimationFrame(() =>
      detail.current?.firstElementChild?.scrollIntoView({ block: "center" }),
    );
  };
  return (
    <>
      <div class="aw-card aw-summary">
        <div class="aw-section">
          <div class="aw-toolbar">
            <b class="aw-title">{summary.title}</b>
            {props.save && (
              <button type="button" class="aw-button" onClick={props.save}>
                Save report
              </button>
            )}
          </div>
          <p class="aw-quiet">
            {summary.text} {views.length > 0 && "Click a rule to open its row."}
          </p>
        </div>
        <div class="aw-section aw-figures">
          <Meter gauge={summary.coverage} isHelping={false} />
          <Meter gauge={summary.precision} isHelping={false} />
        </div>
        <div class="aw-section aw-summary-body">
          <PickedRules
            classes={summary.classes}
            selected={selected}
            choose={views.length ? choose : null}
          />
          <FeatureUses summary={summary} />
        </div>
        <div class="aw-section aw-notes">
          {summary.notes.map((note) => (
            <p key={note}>{note}</p>
          ))}
          <Facts facts={summary.facts} />
        </div>
      </div>
      {selected !== null && stored && (
        <div ref={detail} class="aw-detail">
          <p class="aw-detail-title">The row behind rule {open?.number}</p>
          {props.children || <SavedAnchor key={selected} view={stored} />}
        </div>
      )}
    </>
  );
}
