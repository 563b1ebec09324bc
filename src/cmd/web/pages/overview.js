// The front page: the figures, the nodes, utilisation and the queue.
import { chartsShow } from './chart.js';
import { bar, byId, bytes, count, duration, element, figure, fill, percent, report, state, table } from './common.js';
import { mapShow } from './map.js';

const RANGES = { '2m': 120, '1h': 3600, '1d': 86400, '7d': 604800 };
const SEARCH_PAUSE_MS = 200;
const chosen = { range: '1h', group: 'running' };
let usageDue = 0;

function jobLink(job) {
  const link = element('a', job.job);
  link.href = `#${new URLSearchParams({ job: job.job.replace(/_\[.*/, '') })}`;
  return link;
}

const timeUsed = (job) => [
  job.limit_seconds > 0 && bar('cpu', job.seconds, job.limit_seconds),
  duration(job.seconds),
  job.limit_seconds > 0 && element('span.faint', ` of ${duration(job.limit_seconds)}`),
];

const IDENTITY = [
  ['Job', jobLink],
  ['Name', (job) => job.name],
  ['User', (job) => job.user],
  ['Partition', (job) => job.partition],
  ['State', (job) => state(job.state)],
  ['CPUs', (job) => count(job.cpus)],
];
const HOLDINGS = [['GPUs', (job) => job.gpus || ''], ['Time', timeUsed], ['Nodes', (job) => job.nodes]];
const COLUMNS = {
  running: [...IDENTITY, ...HOLDINGS],
  pending: [
    ...IDENTITY,
    ['Waited', (job) => duration(Date.now() / 1000 - job.submit_time)],
    ['Reason', (job) => job.reason],
  ],
  ended: [...IDENTITY, ...HOLDINGS, ['Exit', (job) => `${job.exit_code}:${job.signal}`]],
};

function figuresShow({ stock, hides_nodes: hidesNodes }, queue) {
  const share = (title, tone, { allocated, total }, words) => total > 0 &&
    figure(title, percent(allocated, total), `${words(allocated)} of ${words(total)}`, bar(tone, allocated, total));
  const nodes = Object.values(stock.nodes).reduce((sum, part) => sum + part);
  const serving = nodes - stock.nodes.down - stock.nodes.drain;
  const [running, pending] = [queue.running.total, queue.pending.total];
  fill(byId('figures'), ...[
    share('CPUs', 'cpu', stock.cpus, count),
    share('GPUs', 'gpu', stock.gpus, count),
    share('Memory', 'memory', stock.memory_bytes, bytes),
    !hidesNodes && figure('Nodes in service', count(serving), `of ${count(nodes)}`, bar('live', serving, nodes)),
    figure('Jobs running', count(running), `${count(pending)} waiting`, bar('cpu', running, running + pending)),
  ].filter(Boolean));
}

function queueShow(queue) {
  for (const button of byId('groups').children)
    button.textContent = `${count(queue[button.value].matched)} ${button.value}`;
  const { jobs, matched } = queue[chosen.group];
  const remark = !jobs.length ? 'No jobs.'
    : matched > jobs.length && `${jobs.length} rows stand for the first of ${count(matched)} jobs. Search to find others.`;
  fill(byId('jobs'), ...[jobs.length > 0 && table(COLUMNS[chosen.group], jobs), remark && element('p.faint', remark)]
    .filter(Boolean));
}

// History is the costliest report. Nothing waits for it, and it is asked for only as its chart can change.
async function usageRefresh(stock) {
  if (Date.now() < usageDue) return;
  const range = chosen.range;
  usageDue = Infinity;
  const usage = await report('usage', { seconds: RANGES[range] }).catch((error) => error);
  if (range !== chosen.range) return;
  usageDue = Date.now() + Math.min(usage.step ?? 0, 300) * 1000;
  if (usage instanceof Error) byId('charts').replaceChildren(element('p.faint', usage.message));
  else chartsShow(usage, stock);
}

export async function overviewRefresh(isCurrent) {
  const [cluster, queue] = await Promise.all([report('cluster'), report('queue', { search: byId('search').value })]);
  if (!isCurrent()) return;
  document.title = `${cluster.cluster} · Drover`;
  byId('cluster').textContent = cluster.cluster;
  byId('viewer').textContent = `Viewing as ${cluster.viewer}`;
  figuresShow(cluster, queue);
  mapShow(cluster);
  queueShow(queue);
  usageRefresh(cluster.stock);
}

function choicesSetUp(parent, key, values, changed) {
  const mark = () => [...parent.children].forEach((button) => (button.ariaPressed = button.value === chosen[key]));
  parent.append(...values.map((value) => Object.assign(element('button', value), { value })));
  parent.onclick = ({ target }) => {
    chosen[key] = target.value ?? chosen[key];
    mark();
    changed();
  };
  mark();
}

export function overviewSetUp(refresh) {
  choicesSetUp(byId('groups'), 'group', Object.keys(COLUMNS), refresh);
  choicesSetUp(byId('ranges'), 'range', Object.keys(RANGES), () => {
    usageDue = 0;
    refresh();
  });
  let pause;
  byId('search').oninput = () => {
    clearTimeout(pause);
    pause = setTimeout(refresh, SEARCH_PAUSE_MS);
  };
}
