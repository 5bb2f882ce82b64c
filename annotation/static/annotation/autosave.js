// Autosaved editor text, in localStorage. Browsers hold these keys and fields: do not rename them.
import { createElement, getElement } from "./dom.js";

const KEY_PREFIX = `riddlesmith/draft/${getElement("editor").dataset.userId}/`;

// The editor must also work if the browser denies access to localStorage.
function ignoreErrors(operation) {
  try {
    return operation();
  } catch {
    return null;
  }
}

const loadAutosaves = () => ignoreErrors(() => Object.entries(localStorage)
  .filter(([key]) => key.startsWith(KEY_PREFIX))
  .map(([, json]) => JSON.parse(json))) ?? [];

export const findAutosave = (card) => loadAutosaves().find(({ id }) => id === card.id);

export const storeAutosave = ({ id, question, version }, values) =>
  ignoreErrors(() => localStorage.setItem(KEY_PREFIX + id, JSON.stringify({ ...values, id, question, version })));

export const deleteAutosave = ({ id }) => ignoreErrors(() => localStorage.removeItem(KEY_PREFIX + id));

// Delete the autosave of a submission that the server stored, but whose response never arrived.
export function deleteSubmittedAutosave(submission) {
  const autosave = findAutosave(submission);
  const hasSameTexts = autosave?.distractors.every(({ text }, index) => text.trim() === submission.texts[index]);
  if (hasSameTexts && (autosave.explanation?.trim() ?? submission.explanation) === submission.explanation) deleteAutosave(submission);
}

// List the autosaved text of every riddle except `card`, which may be null.
export function renderOtherAutosaves(card) {
  const panel = getElement("autosaves");
  const autosaves = loadAutosaves().filter(({ id }) => id !== card?.id);
  panel.hidden = !autosaves.length;
  panel.querySelector("ul").replaceChildren(...autosaves.map(({ question, distractors, explanation }) =>
    createElement("li", [question, ...distractors.map(({ text }) => text), explanation].filter(Boolean).join(" · "))));
  panel.querySelector("button").onclick = () => {
    autosaves.forEach(deleteAutosave);
    renderOtherAutosaves(card);
  };
}
