import { parse, stringify } from "./json.js";
import { askForToken, token } from "./token.js";

const PATIENCE_MS = 60_000;

/** Throws an Error whose message is for the user. With a `body` it is a POST. `options` are those of `fetch`. */
export async function call(path, body, options) {
  const sent = token();
  const isForm = body instanceof FormData;
  let response;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      body: isForm ? body : body && stringify(body),
      headers: { authorization: `Bearer ${sent}`, ...(!isForm && { "content-type": "application/json" }) },
      signal: AbortSignal.timeout(PATIENCE_MS),
      ...options,
    });
  } catch {
    throw new Error("The server does not answer. Check that it is still running.");
  }
  if (response.status === 401) {
    if (!(await askForToken(sent))) throw new Error("The token is missing or wrong. Reload the page to give it.");
    return call(path, body, options);
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ? error[0].toUpperCase() + error.slice(1) : `The server answered ${response.status}.`);
}

export const get = async (path) => parse(await (await call(path)).text());

/** A path with those of the parameters that have a value. */
export const withQuery = (path, parameters) =>
  `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
