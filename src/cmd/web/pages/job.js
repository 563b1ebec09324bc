// One job: why it waits or how it ended, its use against its request, and its timeline.
import { bar, byId, bytes, date, duration, element, figure, fill, report, state, table } from './common.js';

const decimal = (number) => `${+number.toFixed(2)}`;
const card = (selector, title, ...content) =>
  element(`section.card${selector}`, element('div.heading', element('h2', title)), ...content);

// A line without a label is a heading, and one with an empty label goes on from the last.
const explanation = (lines) => [
  ...lines.filter(({ label }) => label === null).map(({ text }) => element('p.verdict', text)),
  element('dl', lines.filter(({ label }) => label !== null)
    .flatMap(({ label, text }) => [element('dt', label), element('dd', text)])),
];

function measure(title, tone, { used, granted }, words) {
  if (used === null && granted === null) return false;
  if (used === null) return figure(title, words(granted), 'granted; use not measured', bar(tone, 0, 1));
  if (granted === null) return figure(title, words(used), 'with no limit', bar(tone, 0, 1));
  return figure(title, words(used), `of ${words(granted)}`, bar(tone, used, granted));
}

const measures = (use) => element('div.measures.wide',
  measure('Time', 'waiting', use.time, duration),
  measure('CPUs kept busy', 'cpu', use.cpus, decimal),
  measure('Peak memory', 'memory', use.memory, bytes),
  measure('GPUs busy at peak', 'gpu', use.gpus, decimal));

const timeline = (events, job) => element(`ol.timeline.${job?.state ?? 'PENDING'}`,
  events.map(({ time, text }) => element('li', element('time', date(time)), text)));

const STEP_COLUMNS = [
  ['Step', (step) => step.step],
  ['Name', (step) => step.name],
  ['State', (step) => state(step.state)],
  ['Time', (step) => duration((step.end_time || Date.now() / 1000) - step.start_time)],
  ['Nodes', (step) => step.nodes],
];

function title(id, job, isArray) {
  const facts = job ? [job.user, job.account, job.partition].filter(Boolean).join(' · ') : '';
  return element('div.heading.wide',
    element('h1', element('span.faint', `${id} `), job?.name), !isArray && job && state(job.state),
    element('span.faint', facts));
}

export async function jobRefresh(id, isCurrent) {
  const page = await report('job', { id }).catch((error) => {
    if (error.status !== 404 && error.status !== 400) throw error;
    return { lines: [{ label: null, text: error.message }], is_array: true };
  });
  if (!isCurrent()) return;
  document.title = `Job ${id} · Drover`;
  const details = page.is_array ? [card('.wide', 'Diagnosis', explanation(page.lines))] : [
    page.use && measures(page.use),
    card('', 'Diagnosis', explanation(page.lines)),
    card('', 'Timeline', timeline(page.timeline, page.job)),
    page.steps.length > 0 && card('.wide.steps', 'Steps', table(STEP_COLUMNS, page.steps)),
  ];
  fill(byId('job'), title(id, page.job, page.is_array), ...details.filter(Boolean));
}
