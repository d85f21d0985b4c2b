export const element = (id) => document.getElementById(id);

export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

export const smallButton = (label, action) =>
  make("button", { type: "button", className: "small", textContent: label, onclick: action });
