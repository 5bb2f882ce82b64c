// Behaviour shared by all pages: keyboard shortcuts, dialogs and the theme toggle.

// Return whether a key event belongs to an IME composition. Safari signals it only by keyCode 229.
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

// Return the name of the physical key, so that shortcuts work with any layout and input method.
export function getKeyName(event) {
  const name = event.code.replace(/^(Key|Digit|Numpad)/, "").toLowerCase();
  return (event.altKey ? "alt+" : "") + name;
}

const TEXT_FIELD_SELECTOR = "textarea, select, input:not([type=checkbox], [type=radio])";

// Activate the control whose data-key attribute lists the pressed key.
document.addEventListener("keydown", (event) => {
  if (isComposing(event) || event.ctrlKey || event.metaKey || event.defaultPrevented) return;
  const key = getKeyName(event);
  const isTyping = event.target.matches(TEXT_FIELD_SELECTOR);
  if (isTyping && key === "escape" && !event.target.closest("dialog")) event.target.blur();
  if (isTyping && !event.altKey && key !== "f1") return;
  if (key === "enter" && event.target.matches("a, button, summary")) return;
  const dialog = document.querySelector("dialog[open]");
  const control = [...(dialog ?? document).querySelectorAll("[data-key]")].find(
    (element) => element.dataset.key.split(" ").includes(key) && !element.disabled
      && element.closest("dialog") === dialog && !element.closest("[hidden]"),
  );
  if (!control) return;
  event.preventDefault();
  if (event.repeat) return; // Auto-repeat must not act on one riddle after another.
  if (control.matches(TEXT_FIELD_SELECTOR)) control.focus();
  else control.click();
});

// Safari submits a form even on the Enter that ends an IME composition, so block that submission.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && isComposing(event) && event.target.matches("input")) {
    const form = event.target.form;
    const blockSubmit = (submitEvent) => submitEvent.preventDefault();
    form?.addEventListener("submit", blockSubmit);
    setTimeout(() => form?.removeEventListener("submit", blockSubmit));
  }
}, true);

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-open-dialog]");
  if (opener) document.getElementById(opener.dataset.openDialog).showModal();
  if (target.closest("[data-close-dialog]")) target.closest("dialog").close();
  if (target.matches("[data-select-all]")) {
    for (const box of target.form.querySelectorAll("[name=ticked]")) box.checked = target.checked;
  }
  if (target.closest("[data-copy-target]")) {
    document.getElementById(target.dataset.copyTarget).select();
    document.execCommand("copy"); // The Clipboard API requires HTTPS, which a site may lack.
  }
  if (target.closest("[data-toggle-theme]")) {
    const { dataset } = document.documentElement;
    const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
    const isDark = dataset.theme ? dataset.theme === "dark" : prefersDark;
    dataset.theme = isDark ? "light" : "dark";
    document.cookie = `theme=${dataset.theme}; path=/; max-age=31536000; samesite=lax`;
  }
});

// A closed select changes its value on each arrow key, so such a change waits for Enter or blur.
let isKeyPressed = false;
let changedSelect = null;

function submitChangedSelect({ target }) {
  if (target !== changedSelect) return;
  changedSelect = null;
  target.form.requestSubmit();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter") return submitChangedSelect(event);
  isKeyPressed = true;
  setTimeout(() => { isKeyPressed = false; }, 100);
});
document.addEventListener("focusout", submitChangedSelect);
document.addEventListener("change", (event) => {
  if (!event.target.matches("[data-auto-submit]")) return;
  changedSelect = event.target;
  if (!isKeyPressed) submitChangedSelect(event);
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.querySelector("dialog[data-auto-open]")?.showModal();
