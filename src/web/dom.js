// Builds and updates the DOM. A string only ever becomes a text node or an attribute's value.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** @param {string} tag A name with any classes, as in `p.note`. @param {Attributes} [attributes] @param {Child[]} children */
export function h(tag, attributes = {}, ...children) {
  const [name = "", ...classes] = tag.split(".");
  return fillElement(document.createElement(name), classes, attributes, children);
}

/** As `h`, for an element of a drawing. @param {string} tag @param {Attributes} [attributes] @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  const [name = "", ...classes] = tag.split(".");
  return fillElement(document.createElementNS("http://www.w3.org/2000/svg", name), classes, attributes, children);
}

/** @template {Element} E @param {E} element @param {string[]} classes @param {Attributes} attributes @param {Child} children */
function fillElement(element, classes, attributes, children) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== false && value !== null && value !== undefined) element.setAttribute(key, String(value));
  }
  for (const node of toNodes(children)) element.append(node);
  return element;
}

/** @param {Child} child @returns {Node[]} */
function toNodes(child) {
  if (Array.isArray(child)) return child.flatMap(toNodes);
  if (!child) return [];
  return [typeof child === "string" ? document.createTextNode(child) : child];
}

/** An element of index.html. @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {Node} node */
const identity = (node) => (node instanceof HTMLElement && node.dataset.key) || node.nodeName;

/**
 * Makes `parent` hold `content`, keeping the nodes that are unchanged, so that focus and selection survive.
 * Siblings that are added, removed or moved need a `data-key`.
 * @param {Node} parent
 * @param {Child} content
 */
export function patch(parent, content) {
  /** @type {Map<string, ChildNode[]>} */
  const reusable = new Map();
  for (const node of parent.childNodes) {
    const sameKey = reusable.get(identity(node));
    if (sameKey) sameKey.push(node);
    else reusable.set(identity(node), [node]);
  }
  const wanted = toNodes(content).map((node) => reuse(reusable.get(identity(node))?.shift(), node));
  for (const node of [...reusable.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node | undefined} old @param {Node} fresh */
function reuse(old, fresh) {
  if (!old) return fresh;
  if (old === fresh || old.isEqualNode(fresh)) return old;
  if (old instanceof Element && fresh instanceof Element) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      // The user sets these two, by opening a <details> or moving the focus.
      if (name === "open" || name === "tabindex" || value === old.getAttribute(name)) continue;
      if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    patch(old, [...fresh.childNodes]);
  } else {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}
