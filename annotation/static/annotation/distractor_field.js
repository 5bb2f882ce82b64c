// One distractor's input, its kind selector, and the metadata that is submitted with its text.

export class DistractorField {
  constructor(element) {
    this.input = element.querySelector("input");
    this.kindSelect = element.querySelector("select");
    this.message = element.querySelector("small");
    this.input.addEventListener("focus", () => { this.focusedAt ??= performance.now(); });
    this.input.addEventListener("blur", () => {
      this.seconds = this.elapsedSeconds;
      this.focusedAt = null;
    });
    this.input.addEventListener("input", () => {
      this.hasUneditedSuggestion = false;
      if (!this.text) this.isSuggested = this.isKindManual = false;
    });
    this.kindSelect.addEventListener("input", () => { this.isKindManual = Boolean(this.kindSelect.value); });
    this.setValue({});
  }

  get text() {
    return this.input.value.trim();
  }

  // The total time for which the input has had focus.
  get elapsedSeconds() {
    return this.seconds + (this.focusedAt ? (performance.now() - this.focusedAt) / 1000 : 0);
  }

  getValue() {
    const kind = this.isKindManual ? this.kindSelect.value : null;
    return { text: this.input.value, kind, suggested: this.isSuggested, seconds: this.elapsedSeconds };
  }

  setValue({ text = "", kind = null, suggested = false, seconds = 0 }) {
    Object.assign(this, { seconds, isSuggested: suggested, isKindManual: Boolean(kind), hasUneditedSuggestion: false });
    this.input.value = text;
    this.kindSelect.value = kind ?? "";
    this.focusedAt = document.activeElement === this.input ? performance.now() : null;
    this.showFindings([]);
  }

  insertSuggestion([text, kind]) {
    this.setValue({ text, kind, suggested: true, seconds: this.elapsedSeconds });
    this.hasUneditedSuggestion = true;
  }

  selectNextKind() {
    this.kindSelect.selectedIndex = (this.kindSelect.selectedIndex % (this.kindSelect.length - 1)) + 1;
    this.isKindManual = true;
  }

  setInferredKind(kind) {
    if (!this.isKindManual) this.kindSelect.value = kind;
  }

  showFindings(findings) {
    const hasError = findings.some((finding) => finding.blocking);
    this.message.textContent = findings.map((finding) => finding.reason).join(" ");
    this.message.className = hasError ? "text-danger" : findings.length ? "text-warning" : "";
    this.input.setAttribute("aria-invalid", hasError);
  }
}
