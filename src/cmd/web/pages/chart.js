// What was held and what waited, over time.
import { byId, count, date, element, tipShow } from './common.js';

function shape(tag, attributes, ...children) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function chart(usage, tone, title, values, capacity) {
  const peak = Math.max(...values);
  const top = Math.max(peak, capacity, 1);
  const last = values.length - 1;
  const line = values.map((value, i) => `${i},${100 - (98 * value) / top}`).join(' ');
  const plot = shape('svg', { class: tone, viewBox: `0 0 ${last} 101`, preserveAspectRatio: 'none' },
    shape('polygon', { points: `0,101 ${line} ${last},101` }), shape('polyline', { points: line }));
  plot.onpointermove = (event) => {
    const box = plot.getBoundingClientRect();
    const i = Math.round(((event.clientX - box.left) / box.width) * last);
    tipShow(event, `${title}: ${count(values[i])}\n${date(usage.begin + i * usage.step)}`);
  };
  const mean = values.reduce((sum, value) => sum + value) / values.length;
  const summary = `mean ${count(mean)} · peak ${count(peak)}${capacity ? ` of ${count(capacity)}` : ''}`;
  return element('div', element('div.caption', element('b', title), element('span.faint', summary)), plot);
}

export function chartsShow(usage, { cpus, gpus }) {
  byId('charts').replaceChildren(
    chart(usage, 'cpu', 'CPUs', usage.cpus, cpus.total),
    gpus.total || usage.gpus.some(Boolean) ? chart(usage, 'gpu', 'GPUs', usage.gpus, gpus.total) : '',
    chart(usage, 'waiting', 'Jobs waiting', usage.waiting, 0),
    element('div.caption.faint', element('span', date(usage.begin)), element('span', 'now')));
}
