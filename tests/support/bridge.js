// The browser's half of bridge.py: as much of anywidget's model as the bundle uses.
async (state) => {
  const listeners = new Map();
  const emit = (event, message) => {
    for (const listener of [...(listeners.get(event) ?? [])]) listener(message);
  };
  const update = (key, value) => {
    if (JSON.stringify(state[key]) === JSON.stringify(value)) return;
    state[key] = value;
    emit(`change:${key}`);
  };
  const outbox = [];
  let unsaved = {};
  const model = {
    get: (key) => state[key],
    set(key, value) {
      unsaved[key] = value;
      update(key, value);
    },
    save_changes() {
      if (!Object.keys(unsaved).length) return;
      outbox.push({ method: "update", state: unsaved, buffer_paths: [] });
      unsaved = {};
    },
    send: (content) => outbox.push({ method: "custom", content }),
    on: (event, listener) => listeners.set(event, [...(listeners.get(event) ?? []), listener]),
    off: (event, listener) =>
      listeners.set(
        event,
        listeners.get(event).filter((other) => other !== listener),
      ),
  };
  const url = URL.createObjectURL(new Blob([state._esm], { type: "text/javascript" }));
  const widget = (await import(url)).default;
  for (const el of document.querySelectorAll(".cell-output-ipywidget-background")) {
    widget.render({ model, el });
  }
  const exchange = async () => {
    // A kernel that is busy with a cell reads no messages.
    while (!window.kernelIsBusy && outbox.length) await window.toKernel(outbox.shift());
    for (const { method, state: changed, content } of await window.fromKernel()) {
      if (method === "custom") emit("msg:custom", content);
      if (content?.type === "pong") window.kernelHasAnswered = true;
      if (method === "update") for (const key in changed) update(key, changed[key]);
    }
    setTimeout(exchange, 15);
  };
  exchange();
};
