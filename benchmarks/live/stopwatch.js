// Times are taken in the page, so that the trip to the test driver is no part of them.
() => {
  const panel = () => window.jupyterapp.shell.currentWidget;
  const find = (selector) =>
    panel().node.querySelector(selector) ??
    [...panel().node.querySelectorAll(".aw-host")]
      .map((host) => host.shadowRoot.querySelector(selector))
      .find(Boolean);
  const frame = () => new Promise(requestAnimationFrame);

  // A task that is queued from within a frame runs after that frame is painted.
  const afterThisFrame = () =>
    new Promise((resolve) => {
      const channel = new MessageChannel();
      channel.port1.onmessage = resolve;
      channel.port2.postMessage(null);
    });

  async function untilPainted(start, isShown) {
    do {
      await frame();
      if (performance.now() - start > 60_000) throw new Error("The view never appeared.");
    } while (!isShown());
    await afterThisFrame();
    return performance.now() - start;
  }

  window.stopwatch = {
    runCell(index) {
      panel().content.activeCellIndex = index;
      const start = performance.now();
      window.jupyterapp.commands.execute("notebook:run-cell");
      // The snapshot that may come before the live view has no slider.
      const isLive = () => find(".aw-slider")?.checkVisibility();
      const isReadable = () => isLive() || find(".aw-snapshot")?.checkVisibility();
      return Promise.all([untilPainted(start, isReadable), untilPainted(start, isLive)]);
    },

    async slideTo(percent) {
      const slider = find(".aw-slider");
      const card = slider.closest(".aw-card");
      const here = `.aw-card[data-threshold="${percent / 100}"]`;
      let waited = false;
      // The card is marked busy exactly when it lacks the answer and must hear from the kernel.
      const watcher = new MutationObserver(() => {
        waited ||= card.getAttribute("aria-busy") === "true";
      });
      watcher.observe(card, { attributeFilter: ["aria-busy"] });
      const start = performance.now();
      slider.value = percent / 100;
      slider.dispatchEvent(new Event("input", { bubbles: true }));
      const milliseconds = await untilPainted(start, () => find(here));
      watcher.disconnect();
      return [milliseconds, waited];
    },
  };
};
