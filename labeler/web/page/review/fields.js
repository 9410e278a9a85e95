// The values of an output's fields, as the queue's `fields` describe them.
import { stringify } from "../json.js";

export const follow = (field, output) => field.path.reduce((value, key) => value?.[key], output);
export const valueIn = (field, output) => follow(field, output) ?? null;
export const spelled = (value) => (value === null ? "(none)" : typeof value === "string" ? value : stringify(value));

const isList = (field, value) => field.kind === "set" || Boolean(field.quoting && Array.isArray(value));

function item({ quoting }, value) {
  if (!quoting) return spelled(value);
  const type = value?.[quoting.type_key];
  return spelled(value?.[quoting.text_key] ?? null) + (type === undefined ? "" : ` (${spelled(type)})`);
}

export function areSame(field, a, b) {
  const sorted = (item) => stringify(item?.constructor === Object ? Object.entries(item).sort() : item);
  const plain = (value) => stringify(isList(field, value) ? (value ?? []).map(sorted).sort() : value);
  return plain(a) === plain(b);
}

/** Two people never write the same explanation, so free text counts only where there is nothing else. */
export function withoutFreeText(fields) {
  const others = fields.filter((field) => field.kind !== "text");
  return others.length ? others : fields;
}

/** An output in brief: its flags on one line, and each other field on its own. */
export function summary(fields, output) {
  if (output === null) return "No label";
  const shown = withoutFreeText(fields);
  const flags = shown.filter((field) => field.kind === "flag" && valueIn(field, output)).map(({ name }) => name);
  const lines = shown.filter((field) => field.kind !== "flag").map((field) => {
    const value = valueIn(field, output);
    const text = isList(field, value) ? (value ?? []).map((each) => item(field, each)).join(", ") || "(none)" : spelled(value);
    return shown.length > 1 ? `${field.name}: ${text}` : text;
  });
  return [flags.join(", "), ...lines].filter(Boolean).join("\n") || "None";
}

/** The `fields`, with any label that an open one has gained since `first` at its end, so that no number key moves. */
export function inFirstOrder(fields, first) {
  return fields.map((field) => {
    const old = first.find(({ name, kind, is_open }) => is_open && name === field.name && kind === field.kind);
    if (!old || !field.is_open) return field;
    const known = old.options.slice(0, old.options.length - old.added);
    const added = field.options.filter((option) => !known.includes(option));
    return { ...field, options: [...known, ...added], added: added.length };
  });
}
