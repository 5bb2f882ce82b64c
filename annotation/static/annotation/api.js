// The client of the editor's JSON endpoints.
import { getElement, setNotice } from "./dom.js";

const REQUEST_TIMEOUT_MS = 70_000;

const getCsrfToken = () => document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "";

// Resolve to the response's JSON with its `status`, which is 0 after a network error or timeout.
export async function postJson(endpoint, body) {
  const { baseUrl, collectionId } = getElement("editor").dataset;
  try {
    const response = await fetch(`${baseUrl}${endpoint}/?collection=${collectionId}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-CSRFToken": getCsrfToken() },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    const isSignedOut = [401, 403].includes(response.status);
    const content = isSignedOut ? {} : await response.json();
    setNotice("offline", false);
    setNotice("signed-out", isSignedOut);
    return { status: response.status, ...content };
  } catch {
    setNotice("offline", true);
    return { status: 0 };
  }
}

// Signing in again in another tab rotates the CSRF token that these forms were rendered with.
for (const form of document.querySelectorAll("dialog form")) {
  form.addEventListener("submit", () => { form.csrfmiddlewaretoken.value = getCsrfToken(); });
}
