import { useSection, useSession } from "../state/session";
import { Fold } from "./controls";

export function Notes() {
  const { view, kernel } = useSession();
  const [showsAll, toggleWarnings] = useSection("warnings");
  const [showsFacts, toggleFacts] = useSection("facts");
  const others = view.warnings.length - 1;
  return (
    <div class="aw-section aw-notes">
      <ul class="aw-warnings">
        {view.warnings.slice(0, showsAll ? undefined : 1).map((warning) => (
          <li key={warning}>{warning}</li>
        ))}
      </ul>
      {kernel && kernel.rows > 1 && (
        <p class="aw-quiet aw-one-of-many">
          “Save report” holds only this {view.noun}.
          {view.instance.kind === "table" && (
            <>
              {" "}
              For all of them in one file, use <code>widget.explainer.review(rows).save(path)</code>
              .
            </>
          )}
        </p>
      )}
      <div class="aw-more">
        {others > 0 && (
          <Fold isOpen={showsAll} toggle={toggleWarnings}>
            {showsAll ? "Fewer notes" : `${others} more note${others > 1 ? "s" : ""}`}
          </Fold>
        )}
        <Fold isOpen={showsFacts} toggle={toggleFacts}>
          {view.facts
            .slice(0, 2)
            .map(([name, value]) => `${name}: ${value}`)
            .join(" · ")}
        </Fold>
      </div>
      {showsFacts && <Facts facts={view.facts.slice(2)} />}
    </div>
  );
}

export function Facts({ facts }: { facts: [string, string][] }) {
  return <p class="aw-facts">{facts.map(([name, value]) => `${name}: ${value}`).join(" · ")}</p>;
}
