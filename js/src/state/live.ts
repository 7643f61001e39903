// A session backed by a kernel. Whether it is busy follows from comparing the inputs with the
// tag on the result, so a spinner cannot outlive the answer.
import { useLayoutEffect, useMemo, useReducer } from "preact/hooks";
import type { PathPart, View } from "../description";
import { download } from "../host/files";
import { afterPaint } from "../host/paint";
import { withExamples } from "./examples";
import {
  type AnchorTraits,
  type Edit,
  listen,
  type Model,
  type Reply,
  type Request,
} from "./model";
import { Path } from "./path";
import { type Kernel, type Session, WORKING } from "./session";

const TRAITS = ["threshold", "index", "sampler", "showing", "expanded", "_edits", "_result"];
const CHARTS_KEPT = 3;

class Memory {
  charts = new Map<string, { path: Path; isFilling: boolean }>();
  offers = new Map<string, string>();
  shown: { view: View; context: string } | null = null;
  progress = "";
  refusal: Kernel["refusal"] = null;
  editsInFlight: Edit[] = [];
  isSaving = false;
  isRetrying = false;

  keep(chart: string, part: PathPart, isFilling: boolean): void {
    const path = this.charts.get(chart)?.path ?? new Path();
    this.charts.delete(chart);
    this.charts.set(chart, { path: path.add(part), isFilling });
    for (const old of [...this.charts.keys()].slice(0, -CHARTS_KEPT)) this.charts.delete(old);
  }

  receive(reply: Reply): void {
    if (reply.type === "path")
      this.keep(`${reply.version}|${reply.context}`, reply.part, reply.filling);
    if (reply.type === "offer")
      this.offers.set(`${reply.version}|${reply.context}|${reply.threshold}`, reply.text);
    if (reply.type === "progress") this.progress = reply.text;
    if (reply.type === "edited" && this.editsInFlight.length) {
      const edit = this.editsInFlight.shift();
      const feature = edit && "text" in edit ? edit.feature : undefined;
      this.refusal = reply.refusal ? { text: reply.refusal, feature } : null;
    }
    // Every view of the widget hears the reply; only the one that asked saves the file.
    if (reply.type === "report" && this.isSaving) {
      this.isSaving = false;
      this.refusal = reply.refusal ? { text: reply.refusal } : null;
      if (reply.html) download("anchor-report.html", reply.html);
    }
  }
}

export function useLiveSession(stored: Model<AnchorTraits>): Session {
  const [model, stopHearing] = useMemo(() => withExamples(stored), [stored]);
  useLayoutEffect(() => stopHearing, [stopHearing]);
  const memory = useMemo(() => new Memory(), []);
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);

  useLayoutEffect(() => {
    const endWait = () => {
      memory.progress = "";
      memory.isRetrying = false;
    };
    redraw();
    const stops = [
      listen(model, ["change:_result"], endWait),
      listen(model, ["msg:custom"], (reply) => reply.type === "result" && endWait()),
      listen(model, ["msg:custom"], (reply) => memory.receive(reply)),
      listen(model, ["msg:custom", ...TRAITS.map((name) => `change:${name}`)], () => redraw()),
      listen(model, ["msg:custom"], (reply) => {
        if (reply.type === "pong") afterPaint(() => model.send({ type: "chart" }));
      }),
    ];
    return () => {
      for (const stop of stops) stop();
    };
  }, [model, memory]);

  const set = <Key extends keyof AnchorTraits>(key: Key, value: AnchorTraits[Key]) => {
    memory.refusal = null;
    model.set(key, value);
    model.save_changes();
  };

  const send = (request: Request) => {
    model.save_changes(); // a threshold may be waiting for its frame
    model.send(request);
  };

  const { asked, version, view, problem, shown, findings } = model.get("_result");
  const { rows, samplers, threaded, has_findings } = model.get("_setup");
  const edits = model.get("_edits");
  const threshold = Number(model.get("threshold").toFixed(6));
  const inputs = `${model.get("index")}|${model.get("sampler")}|${edits.changes}|${edits.cutoffs}`;
  const context = `${version}|${inputs}`;
  const chart = memory.charts.get(context);
  const isAnswered =
    asked.context === inputs && asked.threshold === threshold && asked.edit === edits.rule;
  const current =
    isAnswered && !problem ? view : edits.rule ? undefined : chart?.path.at(threshold);
  if (current) memory.shown = { view: current, context };
  const isBusy = (!current && !isAnswered) || memory.isRetrying || memory.editsInFlight.length > 0;

  return {
    ...(memory.shown ?? { view, context }),
    findings: !memory.shown || memory.shown.context === shown ? findings : null,
    threshold,
    isBehind: !current || isBusy,
    points: chart?.path.points ?? [],
    isFilling: chart?.isFilling ?? false,
    saved: null,
    showing: model.get("showing"),
    expanded: model.get("expanded"),
    setThreshold(value) {
      if (edits.rule || !chart?.path.at(value)) return set("threshold", value);
      memory.refusal = null;
      model.set("threshold", value);
      afterPaint(() => model.save_changes());
    },
    setShowing: (value) => set("showing", value),
    setExpanded: (value) => set("expanded", value),
    kernel: {
      index: model.get("index"),
      rows,
      sampler: model.get("sampler"),
      samplers,
      activity: isBusy || memory.isSaving ? memory.progress || WORKING : null,
      canCancel: threaded,
      hasFindings: has_findings,
      isRecut: edits.cutoffs > 0,
      problem: isAnswered && !isBusy ? problem : null,
      offer: (!edits.rule && memory.offers.get(`${context}|${threshold}`)) || null,
      refusal: memory.refusal,
      isSaving: memory.isSaving,
      setIndex: (value) => set("index", value),
      setSampler: (value) => set("sampler", value),
      edit(edit) {
        memory.editsInFlight.push(edit);
        memory.refusal = null;
        send(edit);
        redraw();
      },
      request(type) {
        memory.isSaving = type === "report" || (memory.isSaving && type !== "cancel");
        memory.isRetrying = type === "retry";
        send({ type });
        redraw();
      },
    },
  };
}
