// The search and the filters. They are kept after the `#` of the address, so that a view can be linked to.

const CONTROLS = ["search", "host", "status"];
let lowerTexts;

// The hosts and tasks that are left. `has` says which of a task's hosts are, and `notes` which of its notes.
function currentView() {
  const [search, hostWords, status] = CONTROLS.map((id) => find(`#${id}`).value.trim().toLowerCase());
  const words = hostWords.split(/[\s,]+/).filter(Boolean);
  const isNamed = run.hosts.map((name) => !words.length || words.some((word) => name.toLowerCase().includes(word)));
  if (search) lowerTexts ??= run.texts.map((text) => text.toLowerCase());
  const isFound = search ? lowerTexts.map((text) => text.includes(search)) : [];
  const tasks = run.tasks.map((task) => {
    let [notes, holders] = [task.notes, null];
    if (search && !`${task.title}\n${task.play}\n${task.place}`.toLowerCase().includes(search)) {
      notes = notes.map((note) => (isFound[note.heading] ? note : { ...note, members: note.members.filter(([, body]) => isFound[body]) }));
      holders = new Set(notes.flatMap((note) => note.members.map(([host]) => host)));
    }
    const hasStatus = (mark) => (status ? status.includes(mark) : mark in MARKS);
    return { task, notes, has: (host) => isNamed[host] && hasStatus(task.marks[host]) && (!holders || holders.has(host)) };
  });
  const named = [...run.hosts.keys()].filter((host) => isNamed[host]);
  const left = tasks.filter(({ has }) => named.some(has));
  return { tasks: left, hosts: search || status ? named.filter((host) => left.some(({ has }) => has(host))) : named };
}

function show() {
  const view = currentView();
  find("#matches").textContent = `${view.tasks.length} of ${counted(run.tasks.length, "task")}, ${view.hosts.length} of ${counted(run.hosts.length, "host")}`;
  showNotes("#failures", view, "failure", "fu?", "failed");
  showMarked("#unfinished", view, "?");
  showNotes("#changes", view, "change", "", "changed");
  showMarked("#unchecked", view, "n");
  showNotes("#handled", view, "failure", "ri", "rescued");
  showNotes("#messages", view, "message", "", "ok");
  showGrid(view);
  showRecap(view);
  showTimeline(view);
}

function showAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  for (const id of CONTROLS) find(`#${id}`).value = wanted.get(id) ?? "";
  show();
}

function start() {
  for (const task of run.tasks) task.notes = task.notes.map(([kind, heading, members]) => ({ kind, heading, members }));
  find("#without-script").remove();
  find("#page").hidden = false;
  find("header").className = run.verdict.tone;
  find("#headline").textContent = run.verdict.headline;
  find("#facts").textContent = `${run.playbooks.map((name) => `${name}: `).join("")}${run.verdict.facts}`;
  if (run.is_check) find("#changes h2").textContent = "Would change";
  fillSection("#error", run.verdict.error ? [run.verdict.error] : [], (text) => make("article", "failed", make("pre", "", text)));
  const marks = Object.keys(MARKS).filter((mark) => run.tasks.some((task) => task.marks.includes(mark)));
  find("#status").append(new Option("Any status", ""), ...marks.map((mark) => new Option(labelOf(mark), mark)));
  find("#legend").append(...marks.map((mark) => make("span", "", make("span", `swatch ${MARKS[mark].name}`, MARKS[mark].sign || "\u00a0"), labelOf(mark))));

  let timer;
  const later = (work) => () => {
    clearTimeout(timer);
    timer = setTimeout(work, 120);
  };
  const toAddress = () => {
    const given = CONTROLS.map((id) => [id, find(`#${id}`).value]).filter(([, value]) => value);
    history.replaceState(null, "", `#${new URLSearchParams(given)}`);
    show();
  };
  for (const id of CONTROLS) find(`#${id}`).oninput = later(toAddress);
  onhashchange = showAddress;
  onresize = later(() => {
    const view = currentView();
    showGrid(view);
    showTimeline(view);
  });
  showAddress();
}

start();
