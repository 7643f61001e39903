import { useSection, useSession } from "../state/session";
import { Breakable } from "./Breakable";
import { isCalm } from "./conditions";
import { Fold } from "./controls";

/** The counterfactuals. Trying one changes the row, which the headline offers to restore. */
export function Changes() {
  const { view, findings, kernel } = useSession();
  const [isOpen, toggle] = useSection("changes");
  if (!findings?.changes) return null;
  const { found, note } = findings.changes;
  const isFoldable = isCalm(view) && found.length > 1;
  const isBrief = isFoldable && !isOpen;
  return (
    <div class="aw-section aw-fades aw-counterfactuals" data-brief={isBrief}>
      <p>
        <b title={note}>What would change it</b>{" "}
        {isFoldable && (
          <Fold isOpen={isOpen} toggle={toggle}>
            {isOpen ? "Fewer" : `1 of ${found.length}`}
          </Fold>
        )}{" "}
        {!isBrief && <span class="aw-quiet">{note}</span>}{" "}
        {kernel && view.what_if && (
          <button
            type="button"
            class="aw-link"
            onClick={() => kernel.edit({ type: "reset", what: "changes" })}
          >
            Undo the changes
          </button>
        )}
      </p>
      <ul>
        {found.slice(0, isBrief ? 1 : undefined).map(({ differences, outcome }, choice) => (
          <li key={choice}>
            <span>
              {differences.map((each, place) => (
                <span key={each.name}>
                  {place > 0 && " and "}
                  <Breakable text={each.name} /> <s class="aw-quiet">{each.old}</s> →{" "}
                  <b>{each.new}</b>
                </span>
              ))}
            </span>
            <b class="aw-flips">{outcome}</b>
            {kernel && (
              <button
                type="button"
                class="aw-link"
                onClick={() => kernel.edit({ type: "try", choice })}
              >
                Try it
              </button>
            )}
          </li>
        ))}
      </ul>
    </div>
  );
}
