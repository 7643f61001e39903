// The screen of one anchor: a header, and tabs under it.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useLiveSession } from "../state/live";
import type { AnchorTraits, Model, TabName } from "../state/model";
import { PartsContext, usePart, useParts } from "../state/parts";
import { type SavedCase, useSavedSession } from "../state/saved";
import { type Session, SessionContext, useSession } from "../state/session";
import { Activity } from "./Activity";
import { Chart } from "./Chart";
import { capitalised, Switch, useUniqueId } from "./controls";
import { Editor } from "./Editor";
import { useKeptFocus } from "./focus";
import { Header } from "./Header";
import { RuleChanges } from "./RuleChanges";
import { Slider } from "./Slider";
import { Drawing, Fold, Request } from "./Tree";
import { Problems, Unsaved } from "./WayBack";

const TITLES = {
  rule: "Rule",
  reasons: "Reasons",
  changes: "What would change it",
  details: "Details",
};
const SAMPLERS: Record<string, string> = {
  perturbed: "Made-up",
  realistic: "Lifelike made-up",
  observed: "Held-out real",
};

export function LiveAnchor({ model }: { model: Model<AnchorTraits> }) {
  const session = useLiveSession(model);
  return session && <AnchorView session={session} />;
}

export function SavedAnchor(props: SavedCase) {
  return <AnchorView session={useSavedSession(props)} />;
}

/** Inside a summary, it is the summary that saves the report. */
export function AnchorView({ session, isInside }: { session: Session; isInside?: boolean }) {
  const { view, kernel, tabs, tab, contents } = session;
  const parts = useParts(view.opens, kernel ? [kernel.expanded, kernel.setExpanded] : undefined);
  const [card, id] = [useKeptFocus(), useUniqueId()];
  const content = (name: TabName) => {
    if (name === "rule") return <RuleTab />;
    if (name === "details") return <DetailsTab />;
    const tree = contents[name];
    const waiting = name === tab ? "Asking the model…" : "This tab has not been opened.";
    return tree ? <Drawing tree={tree} /> : <p class="aw-quiet aw-waiting">{waiting}</p>;
  };
  return (
    <SessionContext.Provider value={session}>
      <PartsContext.Provider value={parts}>
        <div
          ref={card}
          tabIndex={-1}
          class={`aw-card aw-${view.status}`}
          data-behind={session.isBehind}
          data-threshold={view.threshold}
          data-known={session.points.length}
          data-filling={session.isFilling}
          aria-busy={Boolean(kernel?.channel.activity)}
        >
          <Header canSave={!isInside} />
          <div class="aw-tab-bar">
            <TabList id={id} />
            {kernel && !(isInside && kernel.channel.isSaving) && (
              <Activity channel={kernel.channel} isThreaded={kernel.isThreaded} />
            )}
          </div>
          <Problems />
          {tabs.map((name) => (
            <div
              key={name}
              id={`${id}-${name}`}
              class="aw-panel"
              role="tabpanel"
              aria-label={TITLES[name]}
              hidden={name !== tab}
            >
              <h2 class="aw-print-only">{TITLES[name]}</h2>
              {content(name)}
            </div>
          ))}
        </div>
      </PartsContext.Provider>
    </SessionContext.Provider>
  );
}

function TabList({ id }: { id: string }) {
  const { view, tabs, tab, setTab } = useSession();
  const move = (event: KeyboardEvent) => {
    const at = tabs.indexOf(tab);
    const places: Record<string, number> = {
      ArrowLeft: at - 1,
      ArrowRight: (at + 1) % tabs.length,
      Home: 0,
      End: -1,
    };
    const next = tabs.at(places[event.key] ?? tabs.length);
    if (!next) return;
    event.preventDefault();
    setTab(next);
    const list = (event.currentTarget as Element).children;
    (list[tabs.indexOf(next)] as HTMLElement).focus();
  };
  return (
    <div role="tablist" aria-label="Parts of the explanation" onKeyDown={move}>
      {tabs.map((name) => (
        <button
          key={name}
          type="button"
          role="tab"
          aria-selected={name === tab}
          aria-controls={`${id}-${name}`}
          tabIndex={name === tab ? 0 : -1}
          onClick={() => setTab(name)}
        >
          {TITLES[name]}
          {name === "details" && view.notes > 0 && (
            <span class="aw-count">
              {view.notes} note{view.notes > 1 && "s"}
            </span>
          )}
        </button>
      ))}
    </div>
  );
}

function RuleTab() {
  const { view, context, examples, saved, kernel } = useSession();
  const [[showsExamples], [showsSteps], [showsEditor], [showsHelp]] = [
    usePart("examples"),
    usePart("steps"),
    usePart("features"),
    usePart("help"),
  ];
  const [isRow, hasSlider] = [view.noun === "row", saved?.length !== 1];
  return (
    <>
      <SteadyHeight context={context}>
        <Drawing tree={view.headline} />
      </SteadyHeight>
      <div class="aw-gauges">
        <Drawing tree={view.precision} />
        <Drawing tree={view.coverage} />
        <Slider isFixed={!hasSlider} />
      </div>
      <Unsaved />
      <div class="aw-fades">
        <Drawing tree={examples} />
      </div>
      <div class="aw-more aw-folds">
        {kernel && <Fold part="features" more={isRow ? "Edit rule or row" : "Edit the rule"} />}
        {!kernel && isRow && <Fold part="features" more="All values" />}
        <Fold part="steps" more="How it was built" />
        {view.has_examples && <Fold part="examples" more="More examples" />}
        <Fold part="help" more="Help" />
        {kernel?.hasReal && (showsExamples || kernel.showing === "real") && (
          <Switch
            label="Examples"
            options={{ perturbed: "Made-up", real: "Real" }}
            chosen={kernel.showing}
            choose={kernel.setShowing}
          />
        )}
        {kernel?.isRecut && (
          <Request label="Restore the cut-off" request={{ type: "reset", what: "cutoffs" }} />
        )}
        {kernel?.isRefilled && (
          <Request label="Hide patches as before" request={{ type: "reset", what: "fill" }} />
        )}
      </div>
      {showsHelp && <Help />}
      <Editor isOpen={showsEditor} />
      <div class={showsSteps ? "aw-built aw-fades" : "aw-built aw-print-only"}>
        <Drawing tree={view.steps} />
        {hasSlider && (
          <div class="aw-tradeoff">
            <Chart />
            <RuleChanges />
          </div>
        )}
      </div>
    </>
  );
}

function Help() {
  const { noun } = useSession().view;
  return (
    <div class="aw-help">
      <p>
        <b>The rule</b> lists facts about this {noun} that are enough for the prediction. It does
        not say that changing one of them would change the prediction.
      </p>
      <p>
        <b>Precision</b> is how often the model keeps its prediction when the rule holds and all
        else varies. It does not say how often the model is right.
      </p>
      <p>
        <b>Coverage</b> is the share of all {noun}s that meet the rule, whatever their prediction.
      </p>
      <p>
        <b>Required precision</b> is what the rule must reach in a statistical test. Lowering it
        usually gives a shorter rule that covers more {noun}s.
      </p>
    </div>
  );
}

function DetailsTab() {
  const { view, kernel } = useSession();
  return (
    <>
      {kernel && kernel.samplers.length > 1 && (
        <div class="aw-more aw-samplers">
          Rows on which the rule is tested:
          <Switch
            label="Rows on which the rule is tested"
            options={SAMPLERS}
            chosen={kernel.sampler}
            choose={kernel.setSampler}
          />
        </div>
      )}
      <div class="aw-fades">
        <Drawing tree={view.details} />
      </div>
      {kernel?.channel.scored !== undefined && (
        <p class="aw-fact">
          <b>{capitalised(view.noun)}s scored so far:</b>{" "}
          {kernel.channel.scored.toLocaleString("en")}
        </p>
      )}
      {kernel && kernel.rows > 1 && (
        <p class="aw-quiet aw-one-of-many">
          “Save report” holds only this {view.noun}.
          {view.noun === "row" && (
            <>
              {" "}
              For all of them in one file, use <code>widget.explainer.review(rows).save(path)</code>
              .
            </>
          )}
        </p>
      )}
    </>
  );
}

/** Lets the headline grow but not shrink, so that the slider under it stays put during a drag. */
function SteadyHeight({ context, children }: { context: string; children: ComponentChildren }) {
  const holder = useRef<HTMLDivElement>(null);
  const measuredFor = useRef("");
  useLayoutEffect(() => {
    const element = holder.current;
    if (!element) return;
    const situation = `${context}|${element.offsetWidth}`;
    const isDragging = element.closest(".aw-card")?.querySelector(".aw-slider:active");
    if (situation !== measuredFor.current || !isDragging) element.style.minHeight = "";
    if (isDragging) element.style.minHeight = `${element.offsetHeight}px`;
    measuredFor.current = situation;
  });
  return (
    <div ref={holder} class="aw-fades" aria-live="polite">
      {children}
    </div>
  );
}
