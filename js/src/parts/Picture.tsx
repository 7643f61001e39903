import type { ImageView } from "../description";
import { useSession } from "../state/session";
import { conditionsOf } from "./conditions";
import { percentOf } from "./controls";
import { useRovingToggles } from "./roving";

/** The explained image, with the rule's patches bright and outlined. */
export function Picture({ instance }: { instance: ImageView }) {
  const { view, kernel } = useSession();
  const asToggle = useRovingToggles((feature) => kernel?.edit({ type: "toggle", feature }));
  const kept = new Set(conditionsOf(view).map(({ id }) => id));
  const [width, height] = instance.size;
  const dimmed = instance.contours.filter(({ feature }) => kept.size && !kept.has(feature));
  return (
    <div>
      <div class="aw-picture" style={{ aspectRatio: width / height }}>
        {instance.picture && <img src={instance.picture} alt="The explained input" />}
        <svg viewBox={`0 0 ${width} ${height}`} preserveAspectRatio="none">
          <title>Patches</title>
          <path class="aw-dimmed" d={dimmed.map(({ path }) => path).join("")} />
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
        {instance.contours
          .filter(({ feature }) => kept.has(feature))
          .map(({ feature, name, middle: [x, y] }) => (
            <span
              key={feature}
              class="aw-patch-name"
              aria-hidden="true"
              style={{ left: percentOf(x / width), top: percentOf(y / height) }}
            >
              {name.replace("patch ", "")}
            </span>
          ))}
      </div>
      {!instance.picture && <p class="aw-quiet">Pictures need the image extra.</p>}
      {kernel && <p class="aw-quiet">Click a patch to add it to the rule or take it out.</p>}
    </div>
  );
}

/** A sample, with the patches that the rule holds fixed outlined. */
export function Thumbnail({ picture }: { picture: string }) {
  const { view } = useSession();
  if (view.instance.kind !== "image") return null;
  const { size, contours } = view.instance;
  const kept = contours.filter(({ feature }) =>
    conditionsOf(view).some(({ id }) => id === feature),
  );
  return (
    <div class="aw-picture" style={{ aspectRatio: size[0] / size[1] }}>
      <img src={picture} alt="A sample under the rule" />
      <svg viewBox={`0 0 ${size.join(" ")}`} preserveAspectRatio="none" aria-hidden="true">
        <path class="aw-contour" d={kept.map(({ path }) => path).join("")} />
      </svg>
    </div>
  );
}
