import { focusView } from "../dom.js";

// Chrome on macOS ends a Korean syllable, and then sends the same Enter again as an ordinary key.
const SAME_PRESS_MS = 100;

let composedAt = -Infinity;
addEventListener("compositionend", (event) => (composedAt = event.timeStamp), true);

/** Whether an input method has the key. Safari tells that only by the code 229. */
export const isComposing = (event) =>
  event.isComposing || (isTyping(event) && (event.keyCode === 229 || event.timeStamp - composedAt < SAME_PRESS_MS));

const isTyping = ({ target }) => target.matches("textarea, select, input:not([type=checkbox], [type=radio])");

/** `actionOf` takes "Enter" or a character in lower case, and gives what that key does now, if anything. */
export function listenForKeys(actionOf, signal) {
  addEventListener("keydown", (event) => {
    if (isComposing(event) || event.defaultPrevented || document.querySelector("dialog[open]")) return;
    const action = isTyping(event) && event.key === "Escape" ? focusView : actionOf(nameOf(event));
    if (!action) return;
    event.preventDefault();
    if (!event.repeat) action();
  }, { signal });
}

function nameOf(event) {
  const { key, code, target } = event;
  const withCtrl = event.ctrlKey || event.metaKey;
  if (key === "Enter") return withCtrl || !target.matches("textarea, button, a, summary, form *") ? key : null;
  if (isTyping(event) || withCtrl || event.altKey) return null;
  // With a Korean layout the S key gives ㄴ, so anything but ASCII goes by the key's place.
  return /^[!-~]$/.test(key) ? key.toLowerCase() : code.match(/^(?:Key|Digit)(.)$/)?.[1].toLowerCase();
}
