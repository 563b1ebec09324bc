// What the views share. Text enters the page only through append(), so it never becomes markup.

export const byId = (id) => document.getElementById(id);

// element('td.faint', 'text', child...). Children that are false or null are left out.
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child !== false && child != null));
  return made;
}

export const count = (number) => Math.round(number).toLocaleString('en');
export const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;
export const date = (seconds) =>
  new Date(seconds * 1000).toLocaleString([], { dateStyle: 'medium', timeStyle: 'medium' });

export function bytes(size) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${+(size / 1024 ** power).toFixed(1)} ${units[power]}`;
}

export function duration(seconds) {
  const parts = [[86400, 'd'], [3600, 'h'], [60, 'm'], [1, 's']];
  const first = parts.findIndex(([size]) => seconds >= size);
  if (first < 0) return '0s';
  const [size, unit] = parts[first];
  const rest = first < 3 && Math.floor((seconds % size) / parts[first + 1][0]);
  return `${Math.floor(seconds / size)}${unit}${rest ? ` ${rest}${parts[first + 1][1]}` : ''}`;
}

export function bar(tone, part, whole) {
  const filled = element('div');
  filled.style.width = percent(Math.min(part, whole), whole);
  return element(`div.bar.${tone}`, filled);
}

export const figure = (title, value, remark, meter) =>
  element('div.card.figure', element('div.faint', title), element('b', value), element('span.faint', remark), meter);

export const state = (name) => element(`span.state.${name}`, name.toLowerCase().replaceAll('_', ' '));

// Each column is [heading, function of an item].
export const table = (columns, items) =>
  element('table',
    element('tr', columns.map(([heading]) => element('th', heading))),
    items.map((item) => element('tr', columns.map(([, cell]) => element('td', cell(item))))));

// Leaves what has not changed alone, so that a refresh takes away no selection or focus.
export function fill(parent, ...children) {
  const same = parent.children.length === children.length &&
    children.every((child, i) => child.isEqualNode(parent.children[i]));
  if (!same) parent.replaceChildren(...children);
}

export function tipShow(event, text) {
  const tip = byId('tip');
  tip.hidden = !text;
  tip.textContent = text;
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
}

// Storage belongs to one port. A cookie would also go to every other user's server on this host.
export async function report(name, query = {}) {
  const response = await fetch(`api/${name}?${new URLSearchParams(query)}`, {
    headers: { Authorization: `Bearer ${localStorage.getItem('token')}` },
  });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response.json();
}
