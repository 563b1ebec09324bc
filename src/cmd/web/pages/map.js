// A tile for each node, filled by its CPUs in use and with a pip for each GPU. Canvases keep it quick.
import { byId, bytes, count, element, percent, tipShow } from './common.js';

const MAP_AREA = 130000; // In pixels. Tiles shrink until all of them fit it.
const MOST_PIPS = 16;

const nodeOf = ([name, kind, cpus, busyCpus, mib, busyMib, gpus, busyGpus, busyIndexes, load, reason]) =>
  ({ name, kind, cpus, busyCpus, mib, busyMib, gpus, busyGpus, busyIndexes, load, reason });

const description = (node) => [
  `${node.name}: ${node.kind}`,
  `${node.busyCpus} of ${node.cpus} CPUs, load ${node.load / 100}`,
  `${bytes(node.busyMib * 2 ** 20)} of ${bytes(node.mib * 2 ** 20)}`,
  node.gpus && `${node.busyGpus} of ${node.gpus} GPUs`,
  node.reason,
].filter(Boolean).join('\n');

function pipsDraw(pen, node, x, y, width, height, colours) {
  const pips = width >= 3 * node.gpus && node.gpus <= MOST_PIPS ? node.gpus : 0;
  if (!pips) {
    pen.fillStyle = colours.idle;
    pen.fillRect(x, y, width, height);
    pen.fillStyle = colours.gpu;
    pen.fillRect(x, y, (width * node.busyGpus) / node.gpus, height);
  }
  for (let i = 0; i < pips; i++) {
    const isBusy = node.busyIndexes.length ? node.busyIndexes.includes(i) : i < node.busyGpus;
    pen.fillStyle = isBusy ? colours.gpu : colours.idle;
    pen.fillRect(x + (i * (width + 1)) / pips, y, (width + 1) / pips - 1, height);
  }
}

function boxDraw(pen, colour, x, y, width, height) {
  pen.fillStyle = colour;
  if (width < 12) return pen.fillRect(x, y, width, height);
  pen.beginPath();
  pen.roundRect(x, y, width, height, 3);
  pen.fill();
}

function tileDraw(pen, node, x, y, size, colours) {
  const strip = node.gpus ? Math.max(2, Math.round(size / 4)) : 0;
  const height = size - strip - (strip > 2 ? 2 : 0);
  const isOut = node.kind === 'down' || node.kind === 'drain';
  boxDraw(pen, colours[isOut ? node.kind : 'idle'], x, y, size, height);
  const filled = Math.ceil(height * Math.min(node.busyCpus / node.cpus, 1));
  if (filled && !isOut) boxDraw(pen, colours.cpu, x, y + height - filled, size, filled);
  if (strip) pipsDraw(pen, node, x, y + size - strip, size, strip, colours);
  if (size < 30 || pen.measureText(node.name).width > size - 2) return;
  pen.fillStyle = isOut ? '#000' : filled > height * 0.7 ? '#fff' : colours.faint;
  pen.fillText(node.name, x + size / 2, y + 12);
}

function canvasDraw(canvas, nodes, width, pitch, colours) {
  const columns = Math.max(1, Math.floor(width / pitch));
  const height = Math.ceil(nodes.length / columns) * pitch;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `9px ${getComputedStyle(canvas).fontFamily}`;
  pen.textAlign = 'center';
  const size = pitch - Math.ceil(pitch / 9);
  nodes.forEach((node, i) =>
    tileDraw(pen, node, (i % columns) * pitch, Math.floor(i / columns) * pitch, size, colours));
  canvas.onpointermove = (event) => {
    const column = Math.floor(event.offsetX / pitch);
    const node = column < columns && nodes[Math.floor(event.offsetY / pitch) * columns + column];
    tipShow(event, node ? description(node) : '');
  };
}

function caption({ name, stock: { cpus, gpus }, members }) {
  const shares = [
    `${count(members.length)} node${members.length === 1 ? '' : 's'}`,
    `${percent(cpus.allocated, cpus.total)} of CPUs`,
    gpus.total && `${count(gpus.allocated)} of ${count(gpus.total)} GPUs`,
  ];
  return element('div.caption', element('b', name), element('span.faint', shares.filter(Boolean).join(' · ')));
}

export function mapShow(cluster) {
  const map = byId('map');
  byId('node-legend').replaceChildren(
    ...Object.entries(cluster.stock.nodes).map(([kind, nodes]) => element(`span.${kind}`, `${count(nodes)} ${kind}`)),
    cluster.stock.gpus.total ? element('span.gpu', 'GPU in use') : '');
  if (cluster.hides_nodes) return map.replaceChildren(element('p.faint', 'PrivateData hides the nodes from this user.'));

  const nodes = cluster.nodes.map(nodeOf);
  let groups = cluster.partitions.filter(({ hidden, members }) => !hidden && members.length);
  if (!groups.length) groups = [{ name: 'All nodes', stock: cluster.stock, members: [...nodes.keys()] }];
  const tiles = groups.reduce((sum, { members }) => sum + members.length, 0);
  const pitch = Math.max(5, Math.min(44, Math.floor(Math.sqrt(MAP_AREA / tiles))));
  const style = getComputedStyle(map);
  const colours = Object.fromEntries(
    ['idle', 'cpu', 'gpu', 'drain', 'down', 'faint'].map((name) => [name, style.getPropertyValue(`--${name}`)]));

  // The canvases are kept, and with them the place of the scroll bar and of the pointer.
  if (map.querySelectorAll('canvas').length !== groups.length)
    map.replaceChildren(...groups.map(() => element('div', element('div'), element('canvas'))));
  const width = map.clientWidth;
  groups.forEach((group, i) => {
    const [oldCaption, canvas] = map.children[i].children;
    oldCaption.replaceWith(caption(group));
    canvasDraw(canvas, group.members.map((index) => nodes[index]), width, pitch, colours);
  });
}
