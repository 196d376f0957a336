/** A flag is `true`. What is false, null or undefined is left out. */
export type Params = Record<string, string | number | boolean | null | undefined>;

/** The server said no, and why. Any other failure means that it could not be reached. */
export class Refusal extends Error {}

/** The widest picture that the server gives. */
export const MOST_COLUMNS = 8192;

const token = new URLSearchParams(location.search).get("token") ?? "";

export function encode(params: Params): string {
  return Object.entries(params)
    .filter(([, value]) => value != null && value !== false)
    .map(([key, value]) => (value === true ? key : `${key}=${encodeURIComponent(String(value))}`))
    .join("&");
}

export function urlOf(route: string, params: Params): string {
  return `api/${route}?${encode({ token, ...params })}`;
}

export async function request<T>(route: string, params: Params, init?: RequestInit): Promise<T> {
  const response = await fetch(urlOf(route, params), init);
  const reply = (await response.json()) as T & { error: string };
  if (!response.ok) throw new Refusal(reply.error);
  return reply;
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
