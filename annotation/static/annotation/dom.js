export const getElement = (id) => document.getElementById(id);

export const createElement = (tag, textContent, properties = {}) =>
  Object.assign(document.createElement(tag), { textContent }, properties);

// Hide the notice if `content` is falsy. A string also replaces the text of the notice's <span>.
export function setNotice(id, content) {
  getElement(id).hidden = !content;
  if (typeof content === "string") getElement(id).querySelector("span").textContent = content;
}
