// When each host ran each task, and where the time of the slowest tasks went.

const [AXIS_HEIGHT, NAME_WIDTH, MOST_LANES_HEIGHT] = [20, 120, 500];

function drawTimeline(view) {
  const canvas = find("canvas");
  const lane = Math.min(16, MOST_LANES_HEIGHT / view.hosts.length);
  const [width, height] = [canvas.clientWidth, AXIS_HEIGHT + Math.ceil(lane * view.hosts.length)];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`);
  const colours = { o: "ok", c: "changed", f: "failed", u: "failed", "?": "failed", r: "handled", i: "handled" };
  const left = lane >= 9 ? NAME_WIDTH : 0;
  const endOf = (task) => task.starts.reduce((end, start, host) => Math.max(end, start + task.lengths[host]), 1);
  const scale = (width - left) / run.tasks.reduce((end, task) => Math.max(end, endOf(task)), 1);

  pen.font = `${lane >= 12 ? 11 : 9}px system-ui, sans-serif`;
  pen.fillStyle = colour("quiet");
  for (let x = left; x < width - 60; x += 120) pen.fillText(`| ${duration((x - left) / scale)}`, x, 12);
  if (left) view.hosts.forEach((host, index) => pen.fillText(run.hosts[host], 0, AXIS_HEIGHT + (index + 0.75) * lane, left - 6));

  // One pass for each colour, since changing it is what takes time.
  const bars = (name, lengthOf) => {
    pen.fillStyle = colour(name);
    for (const { task, has } of view.tasks) {
      view.hosts.forEach((host, index) => {
        const length = MARKS[task.marks[host]] && has(host) ? lengthOf(task, host) : 0;
        if (length) pen.fillRect(left + task.starts[host] * scale, AXIS_HEIGHT + index * lane, length, lane >= 4 ? lane - 1 : lane);
      });
    }
  };
  const barsOf = (name, least) =>
    bars(name, (task, host) => (colours[task.marks[host]] ?? "skipped") === name && Math.max(least, task.lengths[host] * scale - 0.5));
  ["skipped", "ok", "changed", "handled"].forEach((name) => barsOf(name, 0.3));
  bars("transport", (task, host) => task.transports[host] * scale >= 0.2 && task.transports[host] * scale);
  barsOf("failed", 3);

  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const [host, time] = [view.hosts[Math.floor((offsetY - AXIS_HEIGHT) / lane)], (offsetX - left) / scale];
    const isThere = ({ task }) => task.starts[host] <= time && time <= task.starts[host] + task.lengths[host];
    const task = view.tasks.find(isThere)?.task;
    find("#pointed").textContent = task ? `${run.hosts[host]}: ${task.title}, ${duration(task.lengths[host])}` : "";
    canvas.onclick = () => task && showCell(task, host);
  };
}

function showTimeline(view) {
  find("#timeline").hidden = view.tasks.length === 0;
  if (view.tasks.length === 0) return;
  drawTimeline(view);
  const sum = (numbers) => numbers.reduce((all, number) => all + number, 0);
  const tasks = view.tasks.map(({ task }) => task).sort((one, other) => sum(other.split) - sum(one.split));
  const all = {
    title: counted(tasks.length, "task"),
    split: [0, 1, 2, 3].map((part) => sum(tasks.map((task) => task.split[part]))),
    round_trips: sum(tasks.map((task) => task.round_trips)),
    bytes: sum(tasks.map((task) => task.bytes)),
  };
  const headings = ["Summed over all hosts", "time", "templating", "transport", "module", "waiting", "round trips", "bytes"];
  fillTable(find("#timeline > div"), headings, [all, ...tasks], (task) =>
    [task.title, ...[sum(task.split), ...task.split].map(duration), task.round_trips, size(task.bytes)].map((text) =>
      make(task === all ? "th" : "td", "", text),
    ),
  );
}
