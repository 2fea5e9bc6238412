// Makes elements. A string child becomes a text node, so no user's text is ever parsed as HTML.

/**
 * @param {string} tag @param {object} properties @param {...(Node|string|null|false)} children
 * @returns {HTMLElement}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}
