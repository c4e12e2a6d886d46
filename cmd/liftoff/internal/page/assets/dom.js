// Elements are built from text nodes alone, so nothing that a client sent can become markup.

export const $ = (selector) => document.querySelector(selector);

/** Returns an element such as h("td.mono", {title: "…"}, "text"). False and missing values are left out. */
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  for (const [attribute, value] of Object.entries(attributes ?? {})) {
    if (isPresent(value)) element.setAttribute(attribute, value);
  }
  for (const child of children.flat(Infinity).filter(isPresent)) element.append(child);
  return element;
}

const isPresent = (value) => value !== false && value != null;

/**
 * Gives parent these children. It keeps the nodes that it can, matched by data-key or else by
 * place, so that a refresh takes away neither a click, the focus nor a selection.
 */
export function show(parent, ...children) {
  patch(parent, h("div", null, children));
}

function patch(parent, model) {
  const keyOf = (node, place) => `${node.nodeName} ${node.dataset?.key ?? place}`;
  const wanted = new Map([...model.childNodes].map((node, place) => [keyOf(node, place), node]));
  const kept = new Map([...parent.childNodes].map((node, place) => [keyOf(node, place), node]));
  for (const [key, node] of kept) {
    if (!wanted.has(key)) node.remove();
  }
  let next = parent.firstChild;
  for (const [key, fresh] of wanted) {
    const node = kept.get(key) ?? fresh;
    if (!node.isEqualNode(fresh)) update(node, fresh);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(node, fresh) {
  if (node instanceof Text) {
    node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
  patch(node, fresh);
}
