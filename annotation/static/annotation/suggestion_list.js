// The list of suggested distractors. Each suggestion is a [text, kind] pair.
import { createElement, getElement } from "./dom.js";

export class SuggestionList {
  suggestions = [];

  // `onInsert` is called after a suggestion has been inserted into one of `fields`.
  constructor(fields, onInsert) {
    Object.assign(this, { fields, onInsert, activeField: fields[0] });
    for (const field of fields) {
      field.input.addEventListener("focus", () => {
        this.activeField = field;
        this.updateAvailability();
      });
    }
  }

  isUsed = ([text]) => this.fields.some((field) => field.text === text);

  // `suggestions` is null until a worker has computed them.
  render(suggestions) {
    getElement("preparing").hidden = suggestions !== null;
    this.suggestions = suggestions ?? [];
    getElement("suggestions").replaceChildren(...this.suggestions.map((suggestion, index) => {
      const button = createElement("button", suggestion[0], { type: "button", className: "button-subtle", tabIndex: -1 });
      button.dataset.key = `alt+${(index + 1) % 10}`;
      button.prepend(createElement("kbd", `Alt ${(index + 1) % 10}`));
      button.addEventListener("click", () => this.insertAndAdvance(suggestion));
      const item = createElement("li", "");
      item.append(button);
      return item;
    }));
    this.updateAvailability();
  }

  // Disable the used suggestions, and show the first unused one as the active field's placeholder.
  updateAvailability() {
    getElement("suggestions").querySelectorAll("button").forEach((button, index) => {
      button.disabled = this.isUsed(this.suggestions[index]);
    });
    const next = this.suggestions.find((suggestion) => !this.isUsed(suggestion));
    for (const field of this.fields) field.input.placeholder = field === this.activeField && next ? `→ ${next[0]}` : " ";
  }

  // Existing text is replaced only if no field is empty.
  insertAndAdvance(suggestion) {
    const findEmptyField = (fields) => fields.find((field) => !field.text);
    (findEmptyField([this.activeField, ...this.fields]) ?? this.activeField).insertSuggestion(suggestion);
    (findEmptyField(this.fields) ?? this.fields.at(-1)).input.focus();
    this.onInsert();
  }

  // Insert the unused suggestion that follows the one in `field`, wrapping around.
  insertNext(field) {
    const start = this.suggestions.findIndex(([text]) => text === field.text) + 1;
    const rotated = [...this.suggestions.slice(start), ...this.suggestions.slice(0, start)];
    const next = rotated.find((suggestion) => !this.isUsed(suggestion));
    if (!next) return;
    field.insertSuggestion(next);
    this.onInsert();
  }
}
