// A session backed by a kernel. The kernel holds the state; the page draws its latest result, and
// over that only what is still on its way. So once nothing is, the two cannot disagree.
import { useEffect, useLayoutEffect, useMemo } from "preact/hooks";
import type { View } from "../description";
import { afterPaint } from "../host/paint";
import { inWords } from "../parts/axis";
import { type Channel, useChannel } from "./channel";
import {
  type AnchorTraits,
  type Choices,
  type Inputs,
  listen,
  type Model,
  type Reply,
  type Result,
  type TabName,
} from "./model";
import { Path } from "./path";
import type { Session } from "./session";

const TRAITS = ["showing", "expanded", "tab", "_result"];

/** What the kernel has sent by message. The chart is that of the result. */
class Heard {
  result: Result | null = null;
  path = new Path();
  isFilling = false;
  /** The view that a drag last passed, which stays while the next is being found. */
  painted: View | null = null;

  receive(reply: Reply): void {
    if (reply.type === "result") {
      const result = reply.result as Result;
      if (result.context !== this.result?.context) Object.assign(this, new Heard());
      this.result = result;
    }
    if (reply.type === "path" && reply.context === this.result?.context)
      [this.path, this.isFilling] = [this.path.add(reply.part), reply.filling];
  }
}

/** Null until there is a model, and it has a result. */
export function useLiveSession(model: Model<AnchorTraits> | null): Session | null {
  const heard = useMemo(() => new Heard(), [model]);
  useLayoutEffect(() => {
    if (!model) return;
    return listen(model, ["msg:custom"], (reply) => {
      heard.receive(reply);
      if (reply.type === "pong") afterPaint(() => model.send({ type: "chart" }));
    });
  }, [model, heard]);
  const channel = useChannel(model, TRAITS);
  const result = heard.result ?? model?.get("_result");
  const number = heard.result?.number;
  useEffect(() => {
    if (model && number && !model.get("_setup").threaded) set(model, "_seen", number);
  }, [model, number]);
  return model && result?.view ? sessionOf(model, channel, heard, result as Result) : null;
}

function set<Key extends keyof AnchorTraits>(
  model: Model<AnchorTraits>,
  key: Key,
  value: AnchorTraits[Key],
): void {
  model.set(key, value);
  model.save_changes();
}

function sessionOf(
  model: Model<AnchorTraits>,
  channel: Channel,
  heard: Heard,
  result: Result,
): Session {
  const { rows, samplers, threaded, has_reasons, has_real, has_budget } = model.get("_setup");
  const { pending, isChanging } = channel;
  const choose = (name: keyof Choices) => (value: Choices[keyof Choices]) =>
    channel.request({ type: "set", name, value });
  const inputs: Inputs = { ...(channel.working ?? result.inputs) };
  const showing = model.get("showing");
  // The page has no real examples for another rule, so with those on display it waits.
  let isSliding = inputs.context === result.inputs.context && !inputs.edited && !result.real;
  for (const request of pending) {
    if (request.type === "set") Object.assign(inputs, { [request.name]: request.value });
    isSliding &&=
      request.type === "report" || (request.type === "set" && request.name === "threshold");
  }
  const painted = isChanging && isSliding ? heard.path.at(inputs.threshold) : undefined;
  heard.painted = isChanging ? (painted ?? heard.painted) : null;
  const view = heard.painted ?? result.view;
  const computed: TabName[] = has_reasons ? ["reasons", "changes"] : [];
  const tabs: TabName[] = ["rule", ...computed, "details"];
  const tab = tabs.find((name) => name === model.get("tab")) ?? "rule";
  const awaitsTab = computed.includes(tab) && !result.tabs[tab];
  Object.assign(channel, { seen: result.number, isAhead: Boolean(painted), awaitsTab });

  const isShown = (feature: number) =>
    view.features.some(({ id, condition }) => id === feature && condition);
  const toggles = pending.filter((each) => each.type === "toggle");
  const isKept = (feature: number) =>
    toggles.findLast((each) => each.feature === feature)?.on ??
    (inputs.context === result.inputs.context ? inputs.edited?.includes(feature) : undefined) ??
    isShown(feature);

  return {
    view,
    context: result.context,
    examples: result.real ?? view.examples,
    tabs,
    tab,
    contents: result.tabs,
    threshold: inputs.threshold,
    isBehind: isChanging && !painted,
    points: heard.path.points,
    isFilling: heard.isFilling,
    saved: null,
    setThreshold: choose("threshold"),
    setTab: (value) => set(model, "tab", value),
    kernel: {
      channel,
      index: inputs.index,
      rows,
      sampler: inputs.sampler,
      samplers,
      isThreaded: threaded,
      hasReal: has_real,
      hasBudget: has_budget,
      expanded: model.get("expanded"),
      showing,
      isRecut: inputs.is_recut,
      isRefilled: inputs.is_refilled,
      settled: isChanging ? null : result,
      savedThreshold:
        view.threshold === result.view.threshold ? null : inWords(result.view.threshold),
      isKept,
      setIndex: choose("index"),
      setSampler: choose("sampler"),
      setShowing: (value) => set(model, "showing", value),
      setExpanded: (value) => set(model, "expanded", value),
      toggle: (feature, on = !isShown(feature)) => channel.request({ type: "toggle", feature, on }),
    },
  };
}
