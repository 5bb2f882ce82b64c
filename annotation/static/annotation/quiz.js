// Ignore input briefly after a page loads or is submitted, so that the second half of a double tap
// or double key press cannot answer the next riddle.
const INPUT_LOCK_MS = 500;
const { classList } = document.documentElement;
let unlockTimer;

function lockInput() {
  classList.add("input-locked");
  clearTimeout(unlockTimer);
  unlockTimer = setTimeout(() => classList.remove("input-locked"), INPUT_LOCK_MS);
}

lockInput();
addEventListener("DOMContentLoaded", lockInput);
addEventListener("submit", lockInput);
addEventListener("keydown", (event) => {
  const isOptionKey = /^(Digit|Numpad)\d$/.test(event.code) && !event.ctrlKey && !event.metaKey;
  if (isOptionKey && classList.contains("input-locked")) event.preventDefault();
}, true);
