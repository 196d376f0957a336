import { computed, effect, signal } from "@preact/signals";
import type { Label } from "../data/replies";

const systemDark = matchMedia("(prefers-color-scheme: dark)");
export const isDark = signal(systemDark.matches);
systemDark.addEventListener("change", () => (isDark.value = systemDark.matches));
effect(() => void (document.documentElement.dataset.theme = isDark.value ? "dark" : "light"));

/** Hues that sit well together. Strong colours are kept for causes. */
const HUES = [255, 150, 25, 310, 195, 75, 345, 228, 170, 285];

function hash(text: string): number {
  let value = 2166136261;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 16777619);
  return value >>> 8;
}

/** The style sheet's colours, for canvases. */
export const theme = computed(() => {
  const dark = isDark.value;
  const style = getComputedStyle(document.documentElement);
  const known = new Map<string, string>();
  const color = (name: string): string =>
    known.get(name) ?? known.set(name, style.getPropertyValue(`--${name}`) || color("unknown")).get(name) ?? "";
  const fills = (lightness: number, chroma: number) =>
    [1, -1].flatMap((shade) => HUES.map((hue) => `oklch(${lightness + shade * chroma * 0.4} ${chroma} ${hue})`));
  const strong = dark ? fills(0.47, 0.062) : fills(0.865, 0.065);
  const pale = dark ? fills(0.31, 0.03) : fills(0.945, 0.024);
  return {
    color,
    font: style.fontFamily,
    fillOf: (label: Label, isPale = false) =>
      label.system
        ? color(isPale ? "sunken" : "line")
        : ((isPale ? pale : strong)[hash(label.name) % strong.length] ?? ""),
    /** From −1 for what has gone to 1 for what is new. */
    fillOfChange: (change: number) => {
      const strength = Math.sqrt(Math.abs(change));
      const lightness = dark ? 0.31 + 0.15 * strength : 0.94 - 0.12 * strength;
      return `oklch(${lightness} ${0.11 * strength} ${change > 0 ? 28 : 250})`;
    },
  };
});

export type Theme = typeof theme.value;
