import { byId } from "./dom.js";

let current = "";
let asking = null;

export const token = () => current;

/** Resolves once there is another token than the one that was refused. */
export function askForToken(refused) {
  if (refused !== current) return Promise.resolve();
  if (!asking) {
    asking = Promise.withResolvers();
    byId("token-advice").textContent = refused
      ? "The service did not accept that token. It may have expired, or be cut short."
      : "This service asks for an access token. Paste the one that its operator gave you; it is kept until you close or reload the page.";
    byId("sign-in").hidden = false;
    byId("token").focus();
  }
  return asking.promise;
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  current = byId("token").value.trim().replace(/^Bearer\s+/i, "");
  event.target.reset();
  event.target.hidden = true;
  asking.resolve();
  asking = null;
});
