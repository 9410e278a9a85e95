// JSON that keeps whole numbers beyond 2^53, as BigInts. JSON.parse alone rounds them.
import { randomId } from "./dom.js";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MARK = randomId();

export function parse(text) {
  const isLarge = (token) => /^-?[1-9]\d*$/.test(token) && !Number.isSafeInteger(Number(token));
  const marked = text.replace(STRING_OR_NUMBER, (token) => (isLarge(token) ? `"${MARK}${token}"` : token));
  return JSON.parse(marked, (_, value) => {
    if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError("The number is too large.");
    return typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value;
  });
}

export function stringify(given, indent) {
  const marked = JSON.stringify(given, (_, value) => (typeof value === "bigint" ? `${MARK}${value}` : value), indent);
  return marked.replace(new RegExp(`"${MARK}(-?\\d+)"`, "g"), "$1");
}
