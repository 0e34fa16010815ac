// The grid of hosts by tasks. Only the cells in sight exist, so its size costs nothing.

const [CELL, TITLE_WIDTH, HEAD_HEIGHT] = [20, 300, 100];

function withTip(element, tip) {
  element.title = tip;
  return element;
}

function gridCell(task, host) {
  const mark = task.marks[host];
  if (!MARKS[mark]) return make("td");
  const cell = withTip(make("td", MARKS[mark].name, MARKS[mark].sign), `${run.hosts[host]}: ${labelOf(mark)}`);
  cell.onclick = () => showCell(task, host);
  return cell;
}

function showGrid(view) {
  const scroller = find("#scroller");
  find("#grid").hidden = view.tasks.length === 0;
  find("#chosen").replaceChildren();
  find("#extent").style.width = `${TITLE_WIDTH + (view.hosts.length + 1) * CELL}px`;
  find("#extent").style.height = `${HEAD_HEIGHT + (view.tasks.length + 1) * CELL}px`;
  const inSight = (items, offset, room) => {
    const first = Math.round(offset / CELL);
    return items.slice(first, first + Math.max(1, Math.floor(room / CELL)));
  };
  scroller.onscroll = () => {
    const hosts = inSight(view.hosts, scroller.scrollLeft, scroller.clientWidth - TITLE_WIDTH);
    const tasks = inSight(view.tasks, scroller.scrollTop, scroller.clientHeight - HEAD_HEIGHT);
    const heading = (host) => withTip(make("th", "", make("span", "", run.hosts[host])), run.hosts[host]);
    const row = ({ task }) =>
      make("tr", "", withTip(make("th", "", task.title), `${task.play}: ${task.title}`), ...hosts.map((host) => gridCell(task, host)));
    find("#extent table").replaceChildren(make("tr", "", make("th"), ...hosts.map(heading)), ...tasks.map(row));
  };
  scroller.onscroll();
}
