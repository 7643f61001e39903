// A model's traits end up in saved notebooks and exports, so its `_result` has no examples. The
// whole result comes by message, and is gone with the view that heard it.
import { listen, type Model } from "./model";

/** The model, with the latest whole result as its `_result`, and the function that stops this. */
export function withExamples<Traits>(model: Model<Traits>): [Model<Traits>, () => void] {
  let whole: unknown;
  const stop = listen(model, ["msg:custom"], (reply) => {
    if (reply.type === "result") whole = reply.result;
  });
  const wrapped: Model<Traits> = {
    get: (key) => (key === "_result" && whole ? (whole as Traits[typeof key]) : model.get(key)),
    set: (key, value) => model.set(key, value),
    save_changes: () => model.save_changes(),
    get widget_manager() {
      return model.widget_manager;
    },
    send: (request) => model.send(request),
    on: (event, listener) => model.on(event, listener),
    off: (event, listener) => model.off(event, listener),
  };
  return [wrapped, stop];
}
