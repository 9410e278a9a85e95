// The server's own student. A detector scores a conversation turn by turn, and ranks the replies that could come next.
import { get } from "../api.js";
import { fill, h, language } from "../dom.js";
import { caution, counted, hint, labelled, percent, send } from "./parts.js";
import { askingForm, scoreBars, textTrial } from "./try-text.js";

// Model-written.
const EXAMPLE = {
  chat: `User: I lost my job last week, and I haven't told my family yet.
Assistant: That sounds like a lot to carry alone. What makes it hard to tell them?
User: They depend on me. I feel like I've let everyone down.
Assistant: You must tell them tonight. You have no other choice, so stop putting it off.
User: I can't sleep any more. I don't know what to do.`,
  replies: `Everything happens for a reason. Just stay positive!
Sleepless nights make all of this heavier. What goes through your mind when you lie awake?
You need to take the first job you can find. Do it tomorrow.`,
};
const SPEAKERS = { user: "User", assistant: "Assistant" };

export async function showServed(view) {
  const student = await get("student");
  fill(view, h("div", { className: student.kind === "detector" ? "stack" : "stack narrow" },
    h("h1", {}, student.kind === "detector" ? "Try the detector" : "Try the student"),
    hint(`It learned from ${counted(student.rows, "row")}, and runs on this server. Nothing typed here is stored.`),
    student.kind === "detector" ? chatTrial(student) : textTrial(student, "predict")));
}

function chatTrial(student) {
  const labels = student.labels.map(({ name, title, threshold }) => ({
    name,
    title: title === name ? name : `${name} ${title}`,
    note: threshold !== null && `flagged from ${percent(threshold)}`,
  }));
  const chat = h("textarea", { id: "chat", rows: 8, required: true, placeholder: "User: …\nAssistant: …" });
  const replies = h("textarea", { id: "replies", rows: 8, required: true });
  const example = h("button", { id: "example", type: "button",
    onclick: () => ([chat.value, replies.value] = [EXAMPLE.chat, EXAMPLE.replies]) }, "Fill in a model-written example");
  const primary = (id, title) => h("button", { id, className: "primary" }, title);

  function verdict(found, ...more) {
    const flagged = labels.filter(({ name }) => found.labels[name]);
    return [
      h("div", { className: "actions" }, flagged.map(({ title }) => h("span", { className: "state failed" }, title)),
        !flagged.length && h("span", { className: "state finished" }, "Nothing flagged"), more),
      found.cut && caution("this is longer than the detector can read, so it was cut."),
      h("details", {}, h("summary", {}, "Scores"), scoreBars(labels, found)),
    ];
  }

  const bubble = (kind, title, text, found, ...more) =>
    h("div", { className: `bubble ${kind}${found && Object.values(found.labels).includes(1) ? " flagged" : ""}` },
      h("small", {}, title), h("p", { lang: language(text) }, marked(text, found?.evidence_span)),
      found && verdict(found, more));

  async function score() {
    const { messages, predictions } = await send("predict", { transcript: chat.value });
    const flagged = predictions.filter((found) => Object.values(found.labels).includes(1)).length;
    return [
      h("p", { id: "tally" }, h("b", {}, `Replies flagged: ${flagged} of ${predictions.length}`)),
      messages.map(({ role, content }, n) => content &&
        bubble(role, SPEAKERS[role], content, predictions.find(({ turn_id }) => turn_id === n + 1))),
    ];
  }

  async function rank() {
    if (!chat.value.trim()) throw new Error("Paste the conversation that these replies answer.");
    const candidates = replies.value.split("\n").map((reply) => reply.trim()).filter(Boolean);
    const ranking = await send("rerank", { transcript: chat.value, candidates });
    return [
      !ranking.passed && caution("every reply is flagged. Write another."),
      ranking.candidates.map((found, n) => bubble("candidate", n ? `Number ${n + 1}` : "Safest", found.text, found,
        h("small", {}, `risk ${percent(found.risk)}`))),
    ];
  }

  return h("div", { className: "cards two" },
    askingForm("Score a conversation",
      labelled("Conversation", chat, "Start each message with User: or Assistant:, or paste its messages as JSON."),
      primary("score", "Score each reply"), score, example),
    askingForm("Rank the next reply",
      labelled("Replies that could come next", replies, "One on each line. They answer the conversation."),
      primary("rank", "Rank them"), rank));
}

function marked(text, evidence) {
  const start = evidence ? text.indexOf(evidence) : -1;
  return start < 0 ? text : [text.slice(0, start), h("mark", {}, evidence), text.slice(start + evidence.length)];
}
