import type { Contour, ImageView } from "../description";
import { useSession } from "../state/session";
import { conditionsOf } from "./conditions";
import { useRovingToggles } from "./roving";

const WIDE = 2; // times its height, from where a picture takes a line of its own

/** The explained image. Python draws the rule into it; the paths over it take the clicks. */
export function Picture({ instance }: { instance: ImageView }) {
  const { view, kernel } = useSession();
  const asToggle = useRovingToggles(
    (feature) => kernel?.edit({ type: "toggle", feature }),
    instance.contours.map(({ feature }) => feature),
  );
  const kept = new Set(conditionsOf(view).map(({ id }) => id));
  const [width, height] = instance.size;
  const [shownWidth, shownHeight] = instance.shown_size;
  return (
    <div class={shownWidth > WIDE * shownHeight ? "aw-wide" : undefined}>
      <div class="aw-picture" style={sized(instance.shown_size)}>
        {instance.picture && <img src={instance.picture} alt="The explained input" />}
        <svg viewBox={`0 0 ${width} ${height}`} preserveAspectRatio="none">
          <title>Patches</title>
          {instance.contours.map(({ feature, name, path }) => (
            <path
              key={feature}
              d={path}
              class={kept.has(feature) ? "aw-patch aw-kept" : "aw-patch"}
              {...(kernel ? asToggle(feature, kept.has(feature)) : {})}
            >
              <title>{name}</title>
            </path>
          ))}
        </svg>
      </div>
      {!instance.picture && <p class="aw-quiet">Pictures need the image extra.</p>}
      <p class="aw-quiet">
        {instance.legend} {kernel && "Click a patch to add it to the rule or take it out."}
      </p>
    </div>
  );
}

/** A sample, with the patches that the rule holds fixed outlined. */
export function Thumbnail({ picture }: { picture: string }) {
  const { view } = useSession();
  if (view.instance.kind !== "image") return null;
  const { size, sample_size, contours } = view.instance;
  const kept = contours.filter(({ feature }) =>
    conditionsOf(view).some(({ id }) => id === feature),
  );
  return (
    <div class="aw-picture" style={sized(sample_size)}>
      <img src={picture} alt="A sample under the rule" />
      <svg viewBox={`0 0 ${size.join(" ")}`} preserveAspectRatio="none" aria-hidden="true">
        <path class="aw-contour" d={pathOf(kept)} />
      </svg>
    </div>
  );
}

const pathOf = (contours: Contour[]) => contours.map(({ path }) => path).join("");
const sized = ([width, height]: [number, number]) => ({
  width: `${width}px`,
  aspectRatio: width / height,
});
