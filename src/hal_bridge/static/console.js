// Commands go over the HAL, whose socket never waits behind a picture. The rest is rosbridge.

import { driveByKeys } from "./keys.js";
import { Link, query } from "./link.js";
import { $, drawChunk, fades, fixed, jointRow, make, picture, showStatus } from "./panels.js";

const SILENT_MS = 1500;
const GUARD_SILENT_MS = 3000;
const now = () => performance.now();

let site, capabilities, telemetry, noticeTimer;
let [heardAt, guardAt, guard, refusal] = [-Infinity, -Infinity, "", ""];
const joints = new Map();
const streams = new Map();
const connected = () => hal.open && ros.open && now() - heardAt < SILENT_MS;
const command = (frame) => hal.send({ id: $("robots").value, ...frame });
const skill = (name, args) => command({ op: "skill", reqId: name, skill: name, args });

function notice(text) {
  Object.assign($("notice"), { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => ($("notice").hidden = true), 8000);
}

function render() {
  const lost = !connected();
  if (lost || telemetry?.estop) letGo();
  document.body.classList.toggle("lost", lost);
  if (refusal || now() > SILENT_MS) {
    $("lost").textContent = refusal || "No connection. This page cannot stop the robot.";
  }
  const heard = now() - guardAt < GUARD_SILENT_MS;
  let [, mode, cause] = (heard && guard.match(/^(\w+): (.*)/s)) || [, "no guard", telemetry?.fault ?? ""];
  if (!heard && !cause && capabilities?.robotKind !== "ros") cause = "The driver keeps the limits.";
  if (telemetry?.estop && mode !== "estopped") [mode, cause] = ["estopped", "Latched in the bridge; no guard has confirmed it."];
  document.body.dataset.mode = $("mode").textContent = lost ? "unknown" : mode;
  $("cause").textContent = lost ? "" : cause;
  $("release").disabled = lost || mode !== "estopped";
  $("start").disabled = lost || mode === "estopped" || !capabilities.skills.includes("runPolicy");
  for (const button of $("joints").querySelectorAll("button")) button.disabled = lost || mode === "estopped";
}

function jog(joint, sign) {
  const step = Math.min(0.05, (joint.upper - joint.lower) / 20);
  const here = now() - joint.commandedAt < 500 ? joint.commanded : joint.measured;
  if (!Number.isFinite(here)) return notice(`${joint.name} has no position to jog from`);
  // Quick clicks add up, but never run far ahead of the joint.
  const from = now() - joint.joggedAt < 500 ? joint.target : here;
  const target = Math.min(Math.max(from + sign * step, here - 4 * step), here + 4 * step);
  Object.assign(joint, { target: Math.min(Math.max(target, joint.lower), joint.upper), joggedAt: now() });
  skill("setJoints", { joints: { [joint.name]: joint.target } });
}

function addRobot(id) {
  if (![...$("robots").options].some(({ value }) => value === id)) $("robots").append(make("option", { value: id }, id));
  $("robots").hidden = $("robots").length < 2;
}

function onHal(frame) {
  if (frame.op === "hello") {
    capabilities = frame.capabilities;
    for (const id of ["robots", "joints"]) $(id).replaceChildren();
    frame.robots.forEach(addRobot);
    joints.clear();
    for (const range of [...capabilities.joints, ...capabilities.grippers]) {
      const joint = { ...range, show: jointRow(range, (sign) => jog(joint, sign)) };
      joints.set(joint.name, joint);
    }
    $("arm").hidden = !joints.size;
    $("base").hidden = capabilities.drive === "none";
  } else if (frame.op === "telemetry") {
    addRobot(frame.id);
    if (frame.id !== $("robots").value) return;
    [telemetry, heardAt] = [frame, now()];
    const positions = [...(frame.joints ?? []), ...(frame.grippers ?? [])];
    [...joints.values()].forEach((joint, n) => joint.show("measured", (joint.measured = positions[n])));
    const battery = frame.battery === null ? "" : `, battery ${fixed(frame.battery * 100, 0)}%`;
    $("pose").textContent = `x ${fixed(frame.x)} m, y ${fixed(frame.y)} m, θ ${fixed(frame.theta)} rad, ` +
      `${fixed(frame.vx, 2)} m/s, ${fixed(frame.w, 2)} rad/s${battery}`;
  } else if (frame.error && !frame.error.startsWith("pre-empted")) {
    notice(frame.error);
  }
}

function subscribe(topic, type, throttleMs, show) {
  streams.set(topic, { show, request: { op: "subscribe", topic, type, throttle_rate: throttleMs } });
  ros.send(streams.get(topic).request);
}

function showCamera(topic, caption, className) {
  if (!streams.has(topic)) subscribe(topic, "sensor_msgs/CompressedImage", 100, picture(caption, className));
}

function onRos(frame) {
  if (frame.op === "publish") streams.get(frame.topic)?.show(frame.msg);
  else if (frame.op === "status") notice(frame.msg);
  else if (frame.id === "record" && !frame.result) notice(frame.values);
  else if (frame.id === "topics" && frame.result) {
    for (const topic of frame.values.topics) {
      const [, namespace, name] = topic.match(/^(.*)\/policy\/seen\/(\w+)\/compressed$/) ?? [];
      if (namespace === site.namespace) showCamera(topic, `${name}, as the model sees it`, "seen");
    }
  }
}

async function look() {
  if (!site || !ros.open) {
    const response = await fetch(`robot.json${query}`).catch(() => null);
    refusal = response?.status === 401 ? "A token is required. Add ?token=… to this page's address." : "";
    if (!response?.ok) return;
    site = await response.json();
  }
  for (const [name, topic] of Object.entries(site.cameras)) showCamera(topic, name);
  ros.send({ op: "call_service", id: "topics", service: "/rosapi/topics" });
}

const hal = new Link("hal", onHal);
const ros = new Link("rosbridge", onRos, () => {
  streams.forEach(({ request }) => ros.send(request));
  look();
});
subscribe("guard/state", "diagnostic_msgs/DiagnosticStatus", 0, ({ message }) => ([guard, guardAt] = [message, now()]));
subscribe("policy/joint_trajectory", "trajectory_msgs/JointTrajectory", 200, drawChunk);
subscribe("guard/command", "sensor_msgs/JointState", 50, ({ name, position }) => {
  name.forEach((key, n) => {
    const joint = joints.get(key);
    if (joint) Object.assign(joint, { commanded: position[n], commandedAt: now() }).show("commanded", position[n]);
  });
});
subscribe("/diagnostics", "diagnostic_msgs/DiagnosticArray", 0, ({ status }) => {
  const ours = ["guard", "policy"].map((node) => `${site?.namespace}/${node}`);
  status.filter(({ name }) => ours.includes(name.split(":")[0])).forEach(showStatus);
});
const recorderHeard = fades($("record"), GUARD_SILENT_MS);
subscribe("record/state", "std_msgs/String", 0, ({ data }) => {
  [$("record").hidden, $("recorded").textContent] = [false, data];
  recorderHeard();
});
for (const button of $("record").querySelectorAll("button")) {
  button.onclick = () => ros.send({ op: "call_service", id: "record", service: `record/${button.value}` });
}

const letGo = driveByKeys(
  () => connected() && capabilities.drive !== "none" && !telemetry.estop,
  (forward, turn) => {
    const [{ vMax, wMax }, speed] = [capabilities.limits, $("speed").valueAsNumber];
    command({ op: "cmd", v: forward * speed * vMax, w: turn * speed * wMax });
  },
);

function estop() {
  letGo();
  // One socket is enough, so the other is for when that one is down.
  if (hal.open) hal.send({ op: "estop" });
  else ros.send({ op: "publish", topic: "guard/estop", msg: {} });
}

$("estop").onpointerdown = $("estop").onclick = estop;
addEventListener("keydown", (event) => event.key === "Escape" && estop());
$("release").onclick = () => hal.send({ op: "release" });
$("start").onclick = () => skill("runPolicy", { instruction: $("instruction").value || null });
$("stop").onclick = () => {
  letGo();
  skill("stop");
};
$("robots").onfocus = letGo;
$("policy").onsubmit = (event) => {
  event.preventDefault();
  ros.send({ op: "publish", topic: "policy/task", msg: { data: $("instruction").value } });
};
setInterval(render, 100);
setInterval(look, 2000);
look();
