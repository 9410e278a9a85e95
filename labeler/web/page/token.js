import { ask, byId, fill } from "./dom.js";

const IN_ADDRESS = "#token=";

export const token = () => sessionStorage.getItem("token") ?? "";

/** Moves a token out of the address, so that it is in no bookmark, history or screenshot. */
export function takeToken() {
  if (!location.hash.startsWith(IN_ADDRESS)) return;
  sessionStorage.setItem("token", location.hash.slice(IN_ADDRESS.length));
  history.replaceState(null, "", "#/");
  byId("token-dialog").close();
}

/** After the server has refused `sent`. Says whether there is another to try. A whole address may be pasted. */
export async function askForToken(sent) {
  let problem = sent && "The server did not take that token. It may have been restarted with a new one.";
  while (token() === sent) {
    fill(byId("token-problem"), problem);
    const given = await ask("token-dialog");
    if (!given) break;
    const text = given.token.split(IN_ADDRESS).at(-1).trim();
    byId("token-dialog").querySelector("form").reset();
    if (/^https?:\/\//.test(text)) problem = `That address holds no token. It would end in ${IN_ADDRESS}…`;
    else if (!/^[!-~]+$/.test(text)) problem = "That is no token: it has a space, or a character that is not ASCII.";
    else {
      sessionStorage.setItem("token", text);
      return true;
    }
  }
  return token() !== sent;
}
