// Points are drawn into a depth buffer by hand, so the page works without WebGL.
"use strict";
const scene = JSON.parse(document.getElementById("scene").textContent);
const unpack = (text) => Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
const points = new Int16Array(unpack(scene.points).buffer);
const curves = new Int16Array(unpack(scene.curves).buffer);
const [codes, confidence, heights, original, ramp] = ["codes", "confidence", "heights", "original", "ramp"].map((key) => unpack(scene[key]));
const byId = (id) => document.getElementById(id);
const canvas = byId("view");
const home = { turn: 0.52, tilt: 0.65, zoom: 1, x: 0, y: 0 };
const view = { ...home };
const colours = new Uint32Array(scene.count); // 0 hides a point
const pack = (table, row) => (255 << 24) | (table[3 * row + 2] << 16) | (table[3 * row + 1] << 8) | table[3 * row];

function recolour() {
  const palette = new Uint8Array(768);
  const visible = new Uint8Array(256);
  for (const entry of scene.legend) palette.set(entry.colour, 3 * entry.code);
  for (const box of document.querySelectorAll("[data-code]")) visible[box.dataset.code] = box.checked;
  const [table, rows] = {
    result: [palette, codes],
    confidence: [ramp, confidence],
    height: [ramp, heights],
    original: [original, null],
  }[byId("colour").value];
  for (let i = 0; i < scene.count; i++) colours[i] = visible[codes[i]] ? pack(table, rows ? rows[i] : i) : 0;
  redraw();
}

function draw() {
  const width = (canvas.width = canvas.clientWidth);
  const height = (canvas.height = canvas.clientHeight);
  const context = canvas.getContext("2d");
  const image = context.createImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer).fill(0xffffffff);
  const depth = new Float32Array(width * height).fill(-1e9);
  const scale = view.zoom * Math.min(width / scene.extent[0], height / scene.extent[1]);
  const [cos, sin, flat, rise] = [Math.cos(view.turn), Math.sin(view.turn), Math.cos(view.tilt), Math.sin(view.tilt)];
  const size = Number(byId("size").value);
  let x, y, z;
  const project = (table, at) => {
    const away = table[at + 1] * cos - table[at] * sin;
    x = (table[at] * cos + table[at + 1] * sin + view.x) * scale + width / 2;
    y = height / 2 - (away * rise + table[at + 2] * flat + view.y) * scale;
    z = (table[at + 2] * rise - away * flat) * scale;
  };
  const plot = (left, top, near, colour, side) => {
    if (left < 0 || top < 0 || left > width - side || top > height - side) return;
    for (let row = top; row < top + side; row++)
      for (let at = row * width + left, end = at + side; at < end; at++)
        if (near > depth[at]) (depth[at] = near), (pixels[at] = colour);
  };
  for (let i = 0; i < scene.count; i++) if (colours[i]) project(points, 3 * i), plot(x | 0, y | 0, z, colours[i], size);
  shade(image.data, depth, width, size + 1);
  for (let at = 0; byId("curves")?.checked && at < curves.length; at += 6) {
    project(curves, at);
    const [x0, y0, z0] = [x, y, z];
    project(curves, at + 3);
    const step = 1 / Math.min(Math.hypot(x - x0, y - y0) + 1, 20000);
    for (let t = 0; t <= 1; t += step)
      plot((x0 + t * (x - x0)) | 0, (y0 + t * (y - y0)) | 0, z0 + t * (z - z0) + 8 * view.zoom, 0xff101010, 2);
  }
  context.putImageData(image, 0, 0);
}

// A point darkens where nearer ones stand beside it, which shows shape without normals.
function shade(bytes, depth, width, step) {
  const down = step * width;
  const behind = (at, other) => Math.min(Math.max(depth[other] - depth[at], 0), 6 * step);
  for (let at = down; at < depth.length - down; at++) {
    if (depth[at] < -1e8) continue;
    const shadow = behind(at, at - step) + behind(at, at + step) + behind(at, at - down) + behind(at, at + down);
    const light = 0.55 + 0.5 / (1 + shadow / (6 * step));
    for (let channel = 4 * at; channel < 4 * at + 3; channel++) bytes[channel] *= light;
  }
}

let waiting = false;
function redraw() {
  if (!waiting) requestAnimationFrame(() => ((waiting = false), draw()));
  waiting = true;
}

function zoomBy(factor) {
  view.zoom = Math.min(Math.max(view.zoom * factor, 0.2), 300);
  redraw();
}

const pointers = new Map();
canvas.onpointerdown = (event) => (canvas.setPointerCapture(event.pointerId), pointers.set(event.pointerId, event));
canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.onwheel = (event) => (event.preventDefault(), zoomBy(Math.exp(-Math.sign(event.deltaY) * 0.15)));
canvas.onpointermove = (event) => {
  const last = pointers.get(event.pointerId);
  if (!last) return;
  pointers.set(event.pointerId, event);
  const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
  const other = [...pointers.values()].find((pointer) => pointer !== event);
  const gap = (pointer) => Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) + 1;
  if (other) zoomBy(gap(event) / gap(last));
  if (other || event.shiftKey || event.buttons > 1) {
    const scale = view.zoom * Math.min(canvas.width / scene.extent[0], canvas.height / scene.extent[1]) * pointers.size;
    view.x += dx / scale;
    view.y -= dy / scale;
  } else {
    view.turn -= dx / 150;
    view.tilt = Math.min(Math.max(view.tilt + dy / 150, -Math.PI / 2), Math.PI / 2);
  }
  redraw();
};
byId("reset").onclick = () => (Object.assign(view, home), redraw());
byId("size").value = Math.min(Math.max(Math.round(canvas.clientWidth / Math.sqrt(scene.count)), 1), 4);
for (const control of document.querySelectorAll("input, select")) control.oninput = recolour;
window.onresize = redraw;
recolour();
