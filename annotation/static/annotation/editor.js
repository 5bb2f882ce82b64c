// The distractor editor's entry module. All validation runs on the server.
import { getKeyName, isComposing } from "../riddlesmith/site.js";
import { postJson } from "./api.js";
import { deleteAutosave, deleteSubmittedAutosave, findAutosave, renderOtherAutosaves, storeAutosave } from "./autosave.js";
import { DistractorField } from "./distractor_field.js";
import { getElement, setNotice } from "./dom.js";
import { SuggestionList } from "./suggestion_list.js";

const CHECK_DEBOUNCE_MS = 250;
const RETRY_INTERVAL_MS = 3000;
const LEASE_RENEWAL_INTERVAL_MS = 120_000;

const form = getElement("editor-form");
const explanation = getElement("explanation");
const fields = [...form.querySelectorAll(".distractor-field")].map((element) => new DistractorField(element));
const suggestionList = new SuggestionList(fields, handleChange);

let card = null; // the current riddle, as serialized by the server
let idempotencyKey, startedAt, renewedAt, checkTimer, retryTimer, checkedSnapshot;
let seenFindingKeys = [];
let isSubmitting = false;
let isOutcomeUnknown = false;
let submittedCount = 0;

const getTexts = () => fields.map((field) => field.text);
const takeSnapshot = () => JSON.stringify([card?.id, getTexts()]);
const getFormValues = () => ({
  distractors: fields.map((field) => field.getValue()),
  // Null if unchanged, so that an autosave never reverts another member's edit of it.
  explanation: explanation.value === card.explanation ? null : explanation.value,
  seconds: (Date.now() - startedAt) / 1000,
});

function cancelTimers() {
  [checkTimer, retryTimer].forEach((timer) => clearTimeout(timer));
  setNotice("retrying", false);
}

// Return whether the form differs from what the server holds.
function hasUnsavedChanges() {
  const { distractors, explanation } = getFormValues();
  return explanation !== null || distractors.some(({ text, kind }, index) => {
    const stored = card.distractors[index] ?? { text: "" };
    return text.trim() !== stored.text || (kind && kind !== stored.kind);
  });
}

// A submit whose response was lost may have changed what the server holds, so it counts as unsaved.
function renderSaveState() {
  const isUnsaved = isOutcomeUnknown || hasUnsavedChanges();
  setNotice("unsaved", isUnsaved);
  setNotice("saved", Boolean(card.sent) && !isUnsaved);
  return isUnsaved;
}

// `state` has the next card or, if that is null, the queue's status.
function renderState(state) {
  cancelTimers();
  card = state.card;
  for (const id of ["request-error", "confirm"]) setNotice(id, false);
  form.hidden = getElement("suggestion-panel").hidden = !card;
  getElement("empty-queue").hidden = Boolean(card);
  renderOtherAutosaves(card);
  idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
  isOutcomeUnknown = false;
  if (card) return renderCard();
  Object.assign(getElement("queue-status"), { textContent: state.waiting, hidden: !state.waiting });
  getElement("queue-finished").hidden = Boolean(state.waiting);
  getElement("unskip").hidden = !state.skipped;
}

function renderCard() {
  for (const name of ["question", "answer", "type"]) getElement(name).textContent = card[name];
  getElement("hint").textContent = card.hint && `（${card.hint}）`;
  getElement("accepted").textContent = card.accepted.join(" · ");
  setNotice("returned", card.comment);
  setNotice("rewriting", card.instruction);
  setNotice("revising", Boolean(card.sent));
  for (const input of document.querySelectorAll("[name=riddle]")) input.value = card.id;

  const autosave = findAutosave(card);
  fields.forEach((field, index) => field.setValue((autosave ?? card).distractors[index] ?? {}));
  explanation.value = autosave?.explanation ?? card.explanation;
  const isOutdated = autosave && (autosave.question !== card.question || autosave.version < card.version);
  setNotice("outdated", renderSaveState() && isOutdated && autosave.question);
  renewedAt = Date.now();
  startedAt = renewedAt - (autosave?.seconds ?? 0) * 1000;
  showFindings([]);
  suggestionList.render(card.suggestions);
  (fields.find((field) => !field.text) ?? fields[0]).input.focus();
  checkDistractors();
}

function showFindings(findings) {
  checkedSnapshot = null;
  seenFindingKeys = findings.map((finding) => finding.key);
  const filterByOption = (index) => findings.filter((finding) => finding.option === index);
  fields.forEach((field, index) => field.showFindings(filterByOption(index)));
  getElement("overall-findings").textContent = filterByOption(null).map((finding) => finding.reason).join(" ");
}

function handleChange(event) {
  if (renderSaveState()) storeAutosave(card, getFormValues());
  else deleteAutosave(card);
  suggestionList.updateAvailability();
  setNotice("confirm", false);
  cancelTimers(); // A pending retry must not submit text that is being edited.
  if (event?.isComposing) return;
  checkTimer = setTimeout(checkDistractors, CHECK_DEBOUNCE_MS);
  if (Date.now() - renewedAt > LEASE_RENEWAL_INTERVAL_MS) refreshCard();
}

async function checkDistractors() {
  const snapshot = takeSnapshot();
  if (snapshot === checkedSnapshot) return;
  if (!getTexts().some(Boolean)) return showFindings([]);
  const response = await postJson("check", { facts: card.facts, texts: getTexts() });
  if (response.status !== 200 || snapshot !== takeSnapshot() || isSubmitting) return;
  showFindings(response.findings);
  checkedSnapshot = snapshot;
  fields.forEach((field, index) => field.setInferredKind(response.kinds[index]));
}

// Renew the lease, and load the suggestions if they have become available.
async function refreshCard() {
  const requestedCard = card;
  renewedAt = Date.now();
  const response = await postJson("keep", { riddle: card.id });
  if (response.status !== 200 || card !== requestedCard) return;
  card.facts = response.facts;
  if (card.suggestions === null) suggestionList.render(card.suggestions = response.suggestions);
}

function setSubmitting(value) {
  isSubmitting = value;
  for (const input of form.querySelectorAll("input, textarea")) input.readOnly = value;
  getElement("suggestions").inert = value;
}

async function submitDistractors() {
  if (isSubmitting || !card) return;
  cancelTimers();
  setSubmitting(true);
  const metadata = { riddle: card.id, version: card.version, token: idempotencyKey, seen: seenFindingKeys };
  const response = await postJson("submit", { ...metadata, ...getFormValues(), explanation: explanation.value });
  setSubmitting(false);
  isOutcomeUnknown ||= response.status === 0;
  renderSaveState();
  setNotice("request-error", response.status !== 401 && response.error);
  const shouldRetry = response.status === 0 || response.status === 503;
  setNotice("retrying", shouldRetry);
  if (shouldRetry) {
    retryTimer = setTimeout(submitDistractors, RETRY_INTERVAL_MS);
  } else if (response.status === 422) {
    showFindings(response.findings);
    const error = response.findings.find((finding) => finding.blocking);
    setNotice("confirm", !error);
    if (error) fields[error.option].input.focus();
  } else if (response.status === 200) {
    deleteAutosave(card);
    setNotice("submitted-count", String(submittedCount += !card.sent));
    renderState(response);
  }
}

function discardChanges({ currentTarget }) {
  if (isSubmitting || !confirm(currentTarget.dataset.confirm)) return;
  deleteAutosave(card);
  cancelTimers();
  renderCard();
}

async function reopenPreviousSubmission() {
  if (isSubmitting) return;
  const response = await postJson("back", { before: card?.sent ?? 0 });
  if (response.status === 200) renderState(response);
  else if (response.status !== 401) setNotice("request-error", response.error);
}

function handleKeyDown(event) {
  if (isComposing(event)) return;
  const key = getKeyName(event);
  const index = fields.findIndex((field) => field.input === event.target);
  const field = fields[index];
  if (key === "enter" && (event.ctrlKey || event.metaKey || field === fields.at(-1))) {
    if (!event.repeat) submitDistractors();
  } else if (!field || isSubmitting || event.ctrlKey || event.metaKey || event.shiftKey) return;
  else if (key === "enter" || key === "arrowdown") fields[index + 1]?.input.focus();
  else if (key === "arrowup") fields[index - 1]?.input.focus();
  else if (key === "arrowright" && (!field.text || field.hasUneditedSuggestion)) suggestionList.insertNext(field);
  else if (key === "alt+k" && field.text) {
    field.selectNextKind();
    handleChange();
  } else return;
  event.preventDefault();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", handleChange);
form.addEventListener("compositionend", () => handleChange());
form.addEventListener("keydown", handleKeyDown);
getElement("submit-button").addEventListener("click", submitDistractors);
getElement("previous").addEventListener("click", reopenPreviousSubmission);
getElement("discard-changes").addEventListener("click", discardChanges);
getElement("cancel-revision").addEventListener("click", () => deleteAutosave(card));

// Poll for missing suggestions, and for the end of an outage.
setInterval(() => {
  if (card && !document.hidden && (card.suggestions === null || !getElement("offline").hidden)) refreshCard();
}, RETRY_INTERVAL_MS);

const initialState = JSON.parse(getElement("initial-state").textContent);
if (initialState.latest) deleteSubmittedAutosave(initialState.latest);
renderState(initialState);
