// Chooses the view by the address, and refreshes it for as long as it can be seen.
import { byId, tipShow } from './common.js';
import { jobRefresh } from './job.js';
import { overviewRefresh, overviewSetUp } from './overview.js';

const REFRESH_MS = 2000;
let timer;
let turn = 0;

function viewShow(name) {
  for (const view of document.querySelectorAll('main')) view.hidden = view.id !== name;
}

function healthShow(error) {
  byId('pulse').textContent = error ? 'Stale' : 'Live';
  byId('pulse').className = error ? 'down' : 'live';
  byId('trouble').textContent = error?.status ? error.message : `drover web does not answer: ${error?.message}`;
  byId('trouble').hidden = !error || error.status === 401;
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const isCurrent = () => mine === turn;
  const place = new URLSearchParams(location.hash.slice(1));
  if (place.has('token')) {
    localStorage.setItem('token', place.get('token').replaceAll(' ', '+'));
    place.delete('token');
    history.replaceState(null, '', `#${place}`);
  }
  const job = place.get('job');
  viewShow(job ? 'job' : 'overview');
  const error = await (job ? jobRefresh(job, isCurrent) : overviewRefresh(isCurrent)).catch((thrown) => thrown);
  if (!isCurrent()) return;
  healthShow(error);
  if (error?.status === 401) viewShow('entrance');
  else if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

byId('entrance').addEventListener('submit', (event) => {
  event.preventDefault();
  localStorage.setItem('token', encodeURI(byId('token').value.trim()));
  refresh();
});
addEventListener('hashchange', () => {
  byId('job').replaceChildren();
  refresh();
});
addEventListener('pointerout', (event) => tipShow(event, ''));
document.addEventListener('visibilitychange', () => document.hidden || refresh());
overviewSetUp(refresh);
refresh();
