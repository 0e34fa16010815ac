// Failures, changes and messages: a card for each task, with its hosts grouped by what they share. And the recap.

function hostList(hosts) {
  const names = [...new Set(hosts)].sort((one, other) => one - other).map((host) => run.hosts[host]);
  if (names.length <= 12) return make("div", "hosts", names.join(", "));
  return folded(`${counted(names.length, "host")}: ${names.slice(0, 8).join(", ")} …`, () => make("div", "hosts", names.join(", ")));
}

function textBlock(kind, text) {
  if (kind !== "change") return make("pre", "", text);
  const tones = { "+": "added", "-": "removed", "@": "lines" };
  return make("pre", "", ...text.trimEnd().split("\n").map((line) => make("span", tones[line[0]], `${line}\n`)));
}

function topic({ kind, heading, members }, isOpen) {
  const part = make("div", "topic", hostList(members.map(([host]) => host)));
  if (heading) part.append(make("div", "heading", run.texts[heading]));
  const [host, body] = members[0];
  const block = () => textBlock(kind, run.texts[body]);
  if (body) part.append(kind !== "failure" || isOpen ? block() : folded(`Details from ${run.hosts[host]}`, block));
  return part;
}

function card(task, tone, ...children) {
  const title = make("h3", "", task.title, make("small", "", task.play), make("small", "", task.place));
  return make("article", tone, title, ...children);
}

function fillSection(id, items, build) {
  find(id).hidden = items.length === 0;
  find(`${id} > div`).replaceChildren();
  addPaged(find(`${id} > div`), items, 15, build);
}

// The notes of `kind`, for the hosts whose mark is one of `marks`.
function showNotes(id, view, kind, marks, tone) {
  const topicsOf = ({ task, notes, has }) => {
    const own = ([host]) => has(host) && (!marks || marks.includes(task.marks[host]));
    const topics = notes.filter((note) => note.kind === kind).map((note) => ({ ...note, members: note.members.filter(own) }));
    return topics.filter((note) => note.members.length).sort((one, other) => other.members.length - one.members.length);
  };
  const items = view.tasks.map((shown) => [shown.task, topicsOf(shown)]).filter(([, topics]) => topics.length);
  fillSection(id, items, ([task, topics]) => {
    const article = card(task, tone);
    addPaged(article, topics, 4, (note) => topic(note, false));
    return article;
  });
}

function showMarked(id, view, mark) {
  const hostsOf = ({ task, has }) => view.hosts.filter((host) => task.marks[host] === mark && has(host));
  const items = view.tasks.map((shown) => [shown.task, hostsOf(shown)]).filter(([, hosts]) => hosts.length);
  fillSection(id, items, ([task, hosts]) => card(task, MARKS[mark].name, hostList(hosts)));
}

// All that one host has said at one task.
function showCell(task, host) {
  const mark = task.marks[host];
  const times = `${duration(task.lengths[host])}, of which ${duration(task.transports[host])} in transport`;
  const article = card(task, MARKS[mark].name, make("p", "", `${run.hosts[host]}: ${labelOf(mark)}. ${times}.`));
  const notes = task.notes.map((note) => ({ ...note, members: note.members.filter(([other]) => other === host) }));
  addPaged(article, notes.filter((note) => note.members.length), 10, (note) => topic(note, true));
  find("#chosen").replaceChildren(article);
  article.scrollIntoView({ block: "nearest" });
}

// The hosts that need a look come first.
function showRecap(view) {
  const [, CHANGED, UNREACHABLE, FAILED] = run.counters.keys();
  const rank = (host) => (run.counts[host][FAILED] + run.counts[host][UNREACHABLE] ? 0 : run.counts[host][CHANGED] ? 1 : 2);
  const total = run.counters.map((_, column) => view.hosts.reduce((sum, host) => sum + run.counts[host][column], 0));
  const hosts = [...view.hosts].sort((one, other) => rank(one) - rank(other));
  const rows = [[counted(hosts.length, "host"), total], ...hosts.map((host) => [run.hosts[host], run.counts[host]])];
  find("#recap").hidden = hosts.length === 0;
  fillTable(find("#recap > div"), ["", ...run.counters], rows, ([name, counts]) => [
    make(counts === total ? "th" : "td", "", name),
    ...counts.map((count, column) => make("td", count ? run.counters[column] : "none", count)),
  ]);
}
