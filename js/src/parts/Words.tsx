import type { TextView } from "../description";
import { useSession } from "../state/session";
import { Scroller } from "./controls";
import { useRovingToggles } from "./roving";

/** The explained text, with the rule's words highlighted. */
export function Words({ instance }: { instance: TextView }) {
  const { kernel } = useSession();
  const asToggle = useRovingToggles((feature) => kernel?.edit({ type: "toggle", feature }));
  return (
    <div>
      <Scroller label="The text" class="aw-words">
        <p dir="auto">
          {instance.pieces.map(({ text, feature, mark }) => {
            if (feature === undefined) return text;
            const toggle = kernel ? asToggle(feature, Boolean(mark)) : {};
            return (
              <span key={feature} class={mark ? "aw-word aw-kept" : "aw-word"} {...toggle}>
                {text}
              </span>
            );
          })}
        </p>
      </Scroller>
      {kernel && <p class="aw-quiet">Click a word to add it to the rule or take it out.</p>}
    </div>
  );
}
