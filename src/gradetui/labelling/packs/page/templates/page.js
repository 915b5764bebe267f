// Shows the items that Python rendered into <template> elements, and records answers.
// It writes only text nodes and clones, so nothing in an item or a note can become markup.

const SEEN_AFTER_MS = 200; // nobody reads an item faster
const WORD_GAP_MS = 450; // between the letters of a word
const SENTENCE_GAP_MS = 1000; // once it is plain that someone is typing
const SHORTEST_SENTENCE = 3; // keys. An answer and one stray letter are a slip of the finger.
const ROLLING_GAP_MS = 250; // too short to have waited for a note to open
const WORD_STARTS = ["pe", "fe", "se", "un", "us", "en", "kn", "el"]; // two commands that nobody gives so close together
const EXPLAIN_WITHIN_MS = 4000; // a note begun this soon is about the answer just given
const PAIR_STYLES = ["sentence", "differs", "reworded"];

const $ = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const pack = JSON.parse($("pack").textContent);
const { questions } = pack.manifest;
const total = questions.length;
const look = document.documentElement.dataset;

let reviewer = "";
// `answers` is by question number. In one, no label is a note alone, and null is an undo.
const noWork = () => ({ answers: {}, trail: [], unsaved: [], saves: 0, practised: false });
let work = noWork();
let position = 0; // a question's number; `total` is the ending, and below zero is practice
let view = {}; // what has happened since this item came on screen
let lastAnswer = null;
let typed = []; // the latest run of keys, each with how things stood before it
let noteStart = []; // the N that opened a note, and the keys after it

// Storage

let storageWorks = true;

function recall(key) {
  try {
    return storageWorks ? JSON.parse(localStorage.getItem(`gradetui ${key}`)) : null;
  } catch {
    return null;
  }
}

function remember(key, value) {
  try {
    localStorage.setItem(`gradetui ${key}`, JSON.stringify(value));
  } catch {
    storageWorks = false;
  }
}

const nameKey = (name) => name.normalize("NFKC").toLowerCase();
const workKey = (name = reviewer) => `${pack.manifest.id} by ${nameKey(name)}`;

// Reads before it writes, as the page may be open in another tab too.
function changeWork(change) {
  work = recall(workKey()) ?? work;
  change();
  remember(workKey(), work);
  drawProgress();
}

function record(question, changes) {
  changeWork(() => {
    const before = work.answers[question] ?? { question, note: "", at: 0 };
    const at = Math.max(Date.now() / 1000, before.at + 0.001); // even if the clock goes back
    const after = { ...before, ...changes, at };
    work.answers[question] = after;
    if (after.label !== undefined && !work.unsaved.includes(question)) work.unsaved.push(question);
    if ("label" in changes) work.trail = work.trail.filter((number) => number !== question);
    if (changes.label) work.trail.push(question);
  });
}

const labelOf = (question) => work.answers[question]?.label;

// Each save has its own name. A browser would rename a second file, and the first would be sent.
function fileName() {
  const name = reviewer.replace(/[^\p{L}\p{N}]+/gu, "-");
  return `answers-${name}-${pack.manifest.id.slice(0, 6)}${work.saves > 1 ? `-v${work.saves}` : ""}.json`;
}

function saveFile() {
  changeWork(() => Object.assign(work, { unsaved: [], saves: work.saves + 1 }));
  const answers = Object.values(work.answers).filter((answer) => answer.label !== undefined);
  const file = { format: pack.format, manifest: pack.manifest, reviewer, answers };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(file)], { type: "application/json" }));
  link.download = fileName();
  link.click();
  say(`Look for ${fileName()} among your downloads, and send it back.`);
}

async function loadFile(file) {
  try {
    const saved = JSON.parse(await file.text());
    if (saved.manifest.id !== pack.manifest.id) throw new Error("another pack");
    setReviewer(saved.reviewer);
    changeWork(() => {
      for (const answer of saved.answers) {
        if (answer.at > (work.answers[answer.question]?.at ?? 0)) work.answers[answer.question] = answer;
      }
      const given = Object.values(work.answers).filter((answer) => answer.label);
      work.trail = given.toSorted((a, b) => a.at - b.at).map((answer) => answer.question);
    });
    start();
  } catch {
    $("welcome-problem").textContent = `${file.name} does not hold answers from this page.`;
  }
}

// Drawing

const isPractice = () => position < 0;
const current = () => (isPractice() ? pack.practice.at(position) : questions[position]);
const outputText = () => document.querySelector("#item .output .scroll");

function say(text, tone = "") {
  $("status").textContent = text;
  $("status").className = tone;
}

function drawProgress() {
  const unsaved = work.unsaved.length;
  $("progress").value = work.trail.length;
  $("count").textContent = `${work.trail.length} of ${total} answered`;
  for (const button of all("[data-do=save]")) {
    button.disabled = work.trail.length + unsaved === 0;
    button.classList.toggle("due", unsaved > 0);
  }
  const given = work.unsaved.filter(labelOf).length;
  const alone = Object.values(work.answers).find((answer) => answer.note && !answer.label);
  const allSaved = work.trail.length ? "All answers are in your file" : "";
  const inFile = alone ? `Answer question ${alone.question + 1} to keep its note` : allSaved;
  $("unsaved").textContent = unsaved ? `${given ? plural(given, "answer") : "An undo is"} not yet in a file` : inFile;
  $("no-storage").hidden = storageWorks;
  const left = total - work.trail.length;
  $("ending-title").textContent = left ? `${plural(left, "question")} still to answer` : `All done. Thank you, ${reviewer}.`;
  $("carry-on").hidden = !left;
  $("to-save").hidden = !unsaved;
  $("to-send").hidden = unsaved > 0 || !work.trail.length;
  $("file-name").textContent = fileName();
}

function drawAnswer() {
  const note = work.answers[position]?.note ?? "";
  for (const button of all("[data-label]")) {
    button.querySelector("span").textContent = pack.rubrics[current().rubric][button.dataset.label];
    button.setAttribute("aria-pressed", button.dataset.label === labelOf(position));
  }
  $("note").value = note;
  $("note-shown").textContent = note && `Your note${labelOf(position) ? "" : " (sent only with an answer)"}: ${note}`;
}

function show(next) {
  const before = position < total && view.shownAt ? current() : null;
  position = next;
  $("note-form").hidden = true;
  $("intended").hidden = true;
  document.body.dataset.stage = position === total ? "ending" : isPractice() ? "practice" : "grading";
  drawProgress();
  say("");
  if (position === total) return $("ending-title").focus();

  const step = current();
  if (before?.rubric !== step.rubric) {
    $("question").replaceChildren($(`rubric-${step.rubric}`).content.cloneNode(true));
    const guidance = document.querySelector("#question details");
    if (guidance && $("question").offsetHeight > innerHeight / 5) guidance.open = false;
  }
  if (before?.content_hash !== step.content_hash) showItem(step.content_hash);
  view.shownAt = performance.now();
  view.wasScrolled = false;
  const isFollowUp = before === questions[position - 1] && before?.item === step.item;
  $("place").textContent = isPractice()
    ? `Practice ${pack.practice.length + position + 1} of ${pack.practice.length}: this does not count`
    : `Question ${position + 1} of ${total}${isFollowUp ? ": same item, next question" : ""}`;
  drawAnswer();
  noteReading();
  outputText().focus({ preventScroll: true });
}

function showItem(item) {
  $("item").replaceChildren($(`item-${item}`).content.cloneNode(true));
  $("item").classList.remove("as-source");
  $("item").scrollTop = document.documentElement.scrollTop = 0;
  for (const chat of all("#item .scroll.chat")) chat.scrollTop = chat.scrollHeight;
  view = { claim: -1, rank: 0, isRead: false };
  $("quote").replaceChildren();
  $("links").hidden = !pack.links[item].length;
  $("next-match").hidden = true;
  $("next-claim").textContent = "Check each sentence";
}

function noteReading() {
  if (!outputText()) return;
  const end = outputText().lastElementChild.getBoundingClientRect().top - 4;
  const [inBox, inItem] = [outputText(), $("item")].map((box) => end <= box.getBoundingClientRect().bottom);
  outputText().classList.toggle("has-more", !inBox);
  const below = $("item").scrollHeight - $("item").scrollTop - $("item").clientHeight;
  $("item").parentElement.classList.toggle("has-more", position < total && below > 24); // on a phone
  view.isRead ||= outputText().offsetHeight > 0 && inBox && inItem && end <= innerHeight;
}

// Scrolls the first box that has more, and then whatever holds the boxes.
function readOn(direction, boxes = [document.activeElement, ...all("#item .scroll")]) {
  [...boxes, $("item"), document.documentElement].some((box) => {
    const before = box.scrollTop;
    box.scrollTop += direction * box.clientHeight * 0.85;
    return box.scrollTop !== before;
  });
}

// Evidence: Python marked the spans of each pair with data-pair="STYLE:CLAIM.RANK".

function showPair(claim, rank) {
  const lines = pack.links[current().content_hash][claim];
  if (!lines) return;
  Object.assign(view, { claim, rank: rank % lines.length });
  $("item").classList.remove("as-source");
  zoom(null);
  const spans = (style, root) => all(`[data-pair~="${style}:${claim}.${view.rank}"]`, root);
  for (const style of PAIR_STYLES) {
    for (const span of all(`#item .on-${style}`)) span.classList.remove(`on-${style}`);
    for (const span of spans(style, $("item"))) span.classList.add(`on-${style}`);
  }
  const sentences = spans("sentence", $("item"));
  const own = sentences.filter((span) => span.dataset.claim);
  const matched = sentences.filter((span) => !span.dataset.claim);
  $("quote").replaceChildren(...matched.map((span) => span.cloneNode(true)));
  $("next-match").hidden = lines.length < 2;
  $("next-claim").textContent = "Next sentence";
  say(lines[view.rank]);
  for (const span of [matched[0], own[0]].filter(Boolean)) span.closest("details")?.setAttribute("open", "");
  const box = matched[0]?.closest(".scroll");
  if (box) {
    const offset = matched[0].getBoundingClientRect().top - box.getBoundingClientRect().top;
    box.scrollTop += offset - box.clientHeight / 3;
  }
  for (const span of [own.at(-1), own[0]]) span?.scrollIntoView({ block: "nearest" });
}

function stepClaim(step) {
  const count = pack.links[current().content_hash].length;
  showPair(view.claim < 0 && step < 0 ? count - 1 : (view.claim + step + count) % count, 0);
}

function zoom(box) {
  for (const other of all("#item .box")) {
    other.classList.toggle("zoomed", other === box && !box.classList.contains("zoomed"));
  }
}

// Answering

function nextUnanswered(after) {
  const open = [...questions.keys()].filter((question) => !labelOf(question));
  return open.find((question) => question > after) ?? open[0] ?? total;
}

function giveAnswer(label) {
  const shownFor = performance.now() - view.shownAt;
  if (shownFor < SEEN_AFTER_MS) return;
  if (isPractice()) return showIntended(label);
  noteReading();
  if (label === "pass" && !view.isRead && !view.wasScrolled) {
    view.wasScrolled = true;
    zoom(null);
    readOn(1, [outputText()]);
    return say("The Output goes on. Read the rest, then answer.", "warning");
  }
  const question = position;
  record(question, { label, seconds: Math.round(shownFor) / 1000 });
  show(nextUnanswered(question));
  lastAnswer = { question, at: performance.now() };
  say(`Answer ${question + 1} recorded.`);
}

function showIntended(label) {
  const { label: intended, why } = current();
  const verdict = label === intended ? `You agree: this is a ${intended}.` : `This one is meant as a ${intended}.`;
  $("intended-text").textContent = `${verdict} ${why}`;
  $("intended").className = label === intended ? "pass" : "unsure";
  $("intended").hidden = false;
  $("intended").querySelector("button").focus();
}

function move(step) {
  if (isPractice() && position + step === 0) return endPractice();
  const first = isPractice() ? -pack.practice.length : 0;
  show(Math.min(total, Math.max(first, position + step)));
}

function endPractice() {
  changeWork(() => (work.practised = true));
  show(nextUnanswered(-1));
}

function undo() {
  const question = work.trail.at(-1);
  if (question === undefined || isPractice()) return say("There is no answer to undo.");
  record(question, { label: null });
  show(question);
  say(`Answer ${question + 1} is taken back. Answer it again.`, "warning");
}

function openNote(justAnswered, begun = "") {
  const next = position;
  const explains = justAnswered && performance.now() - justAnswered.at < EXPLAIN_WITHIN_MS;
  if (explains || position === total) show(work.trail.at(-1) ?? total);
  if (isPractice() || position === total) return;
  view.afterNote = next;
  const given = labelOf(position) ? `, which you marked ${labelOf(position)}` : ", which has no answer yet";
  $("note-title").textContent = `Note on question ${position + 1}${given}`;
  $("note-form").hidden = false;
  $("note").focus();
  if (!begun) return;
  $("note").value = `${$("note").value} ${begun}`.trimStart();
  record(position, { note: $("note").value });
}

function finishNote() {
  const hasNote = $("note").value;
  const kept = labelOf(position) ? "Note kept." : `Question ${position + 1} has your note, and no answer yet.`;
  $("note-form").hidden = true;
  if (view.afterNote !== position) show(view.afterNote);
  else drawAnswer();
  if (position < total) outputText().focus({ preventScroll: true });
  say(hasNote ? kept : "");
}

function openList() {
  const rows = questions.map((step, question) => {
    const row = $("list-row").content.cloneNode(true);
    const [number, label, text, asked, note] = all("span", row);
    number.textContent = question + 1;
    label.textContent = pack.labels[labelOf(question)] ?? "–";
    label.className = labelOf(question) ?? "";
    text.textContent = pack.previews[step.content_hash];
    asked.textContent = pack.rubrics.length > 1 ? $(`rubric-${step.rubric}`).content.firstChild.textContent : "";
    note.textContent = work.answers[question]?.note ?? "";
    row.querySelector("button").value = question;
    return row;
  });
  $("rows").replaceChildren(...rows);
  $("list").showModal();
  all("#rows button").at(Math.max(0, Math.min(position, total - 1))).focus();
}

function setReviewer(name) {
  reviewer = name.trim().replace(/\s+/g, " ");
  work = recall(workKey()) ?? noWork();
  remember(pack.manifest.id, reviewer);
}

function start() {
  $("reviewer").textContent = reviewer;
  const wantsPractice = pack.practice.length && !work.practised && !work.trail.length;
  show(wantsPractice ? -pack.practice.length : nextUnanswered(-1));
}

// What buttons (by data-do) and keys do. Those in ON_ITEM need an item on screen.

const ON_ITEM = {
  pass: () => giveAnswer("pass"),
  fail: () => giveAnswer("fail"),
  unsure: () => giveAnswer("unsure"),
  nextClaim: () => stepClaim(1),
  previousClaim: () => stepClaim(-1),
  nextMatch: () => showPair(Math.max(view.claim, 0), view.claim < 0 ? 0 : view.rank + 1),
  source: () => $("item").classList.toggle("as-source"),
  zoom: (from) => zoom(from.closest(".box") ?? outputText().closest(".box")),
  guidance: () => document.querySelector("#question summary")?.click(),
  unfold: () => document.querySelector("#item details:not([open]) > summary")?.click(),
  readOn: () => readOn(1),
  readBack: () => readOn(-1),
  lineDown: () => readOn(0.15),
  lineUp: () => readOn(-0.15),
  find: () => say("To find words, press Ctrl+F, or ⌘F on a Mac."),
  back: () => (isPractice() ? endPractice() : zoom(null)),
};
const ANYWHERE = {
  next: () => move(1),
  previous: () => move(-1),
  carryOn: () => isPractice() || show(nextUnanswered(-1)),
  note: (_, justAnswered) => openNote(justAnswered),
  undo,
  list: openList,
  save: saveFile,
  finish: () => show(total),
  help: () => $("help").showModal(),
  theme: () => {
    look.theme = look.theme === "dark" ? "light" : "dark";
    remember("theme", look.theme);
  },
};
const KEYS = {
  p: "pass", f: "fail", s: "unsure", n: "note", u: "undo", l: "list", r: "guidance", q: "finish",
  "]": "nextClaim", "[": "previousClaim", e: "nextMatch", m: "source", z: "zoom", x: "unfold",
  " ": "readOn", b: "readBack", j: "lineDown", k: "lineUp", "/": "find", "?": "help",
  ArrowRight: "next", ArrowLeft: "previous", Enter: "carryOn", Escape: "back",
};
const MAY_REPEAT = ["readOn", "readBack", "lineDown", "lineUp", "next", "previous"];

function act(action, from) {
  const justAnswered = lastAnswer;
  lastAnswer = null;
  (ANYWHERE[action] ?? (position < total ? ON_ITEM[action] : null))?.(from, justAnswered);
  noteReading();
}

// On a layout with no Latin letters, a key means what it would in that place on an English one.
function keyOf(event) {
  if (event.key.length > 1) return event.key;
  if (/[ -~]/.test(event.key)) return event.key.toLowerCase();
  const place = { BracketLeft: "[", BracketRight: "]" }[event.code];
  return place ?? event.code.replace("Key", "").toLowerCase();
}

// Typing. Only its next letters tell "fails" from F. So a key acts at once, and if it proves to have
// begun a sentence, what it did is taken back and the sentence becomes a note. The rules are keys.py's.

const beginsWord = (first, second) => WORD_STARTS.includes(first + second) || ("lq".includes(first) && first !== second);

// Whether, of three keys, the first gap was short or else less than twice the second.
function atOnePace([first, second, third], shortGap) {
  const [pause, gap] = [second.timeStamp - first.timeStamp, third.timeStamp - second.timeStamp];
  return pause < Math.min(Math.max(shortGap, 2 * gap), SENTENCE_GAP_MS);
}

// The N that opened a note is put back into it, if the next two keys show that it began a word.
function restoreFirstLetter(event) {
  if (event.key === "Shift" || !noteStart.length || noteStart.push(event) !== 3) return;
  const [n, second] = noteStart;
  const letter = n.key === n.key.toLowerCase() ? second.key : second.key.toLowerCase();
  if (!atOnePace(noteStart, ROLLING_GAP_MS) || !/^([aeiou/]|[^ -~])$/.test(letter)) return;
  $("note").value = $("note").value.slice(0, -1) + n.key + $("note").value.slice(-1);
  record(position, { note: $("note").value });
}

function takeBack({ before }) {
  changeWork(() => (work = before.work));
  $("list").close();
  show(before.position);
  lastAnswer = before.lastAnswer;
}

function isTyping(event, key) {
  if (event.key === "Shift") return false;
  if (event.key.length > 1) typed = [];
  if (event.key.length > 1 || event.repeat || $("help").open) return false;
  const last = typed.at(-1);
  const gap = event.timeStamp - (last?.timeStamp ?? -Infinity);
  const goesOn = last?.isText && gap < SENTENCE_GAP_MS;
  const isText = !KEYS[key] || goesOn || (gap < WORD_GAP_MS && beginsWord(last.key, key));
  if (gap >= (isText ? SENTENCE_GAP_MS : WORD_GAP_MS) || (key === " " && !goesOn)) typed = [];
  const before = { work: recall(workKey()) ?? structuredClone(work), position, lastAnswer };
  typed.push({ key, character: event.key, timeStamp: event.timeStamp, isText, before });
  // A command, and then a sentence at a quicker pace.
  if (typed.length === 3 && !typed[0].isText && !atOnePace(typed, WORD_GAP_MS)) typed.shift();
  if (!isText) return false;
  if (typed.length < SHORTEST_SENTENCE || isPractice()) {
    if (typed[0].key === "u") takeBack(typed[0]); // it may be a slip, which must cost no answer
    say("That key does nothing here. Press N to write a note, or ? for help.", "warning");
    return true;
  }
  takeBack(typed[0]);
  openNote(lastAnswer, typed.map((press) => press.character).join(""));
  [typed, lastAnswer] = [[], null];
  return true;
}

function onKey(event) {
  if (event.target === $("note")) {
    restoreFirstLetter(event);
    const ends = event.key === "Escape" || (event.key === "Enter" && !event.shiftKey);
    if (!ends || event.isComposing) return;
    event.preventDefault();
    return finishNote();
  }
  const key = keyOf(event);
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !"[]".includes(event.key);
  const pressesButton = [" ", "Enter"].includes(key) && event.target.closest("button, summary");
  if (isShortcut || document.body.dataset.stage === "welcome") return;
  noteStart = [];
  if (isTyping(event, key)) return event.preventDefault();
  if (key === "n") noteStart = [event];
  if (document.querySelector("dialog[open]")) return;
  if (pressesButton) return event.repeat && event.preventDefault();
  if (!KEYS[key]) return;
  event.preventDefault();
  if (!event.repeat || MAY_REPEAT.includes(KEYS[key])) act(KEYS[key], event.target);
}

function onClick(event) {
  const button = event.target.closest("[data-do]");
  const claim = event.target.closest("#item [data-claim]");
  const isSecondClick = event.detail > 1 && button?.closest(".answers, .once");
  if (button && !isSecondClick) act(button.dataset.do, button);
  else if (claim && getSelection().isCollapsed) showPair(Number(claim.dataset.claim), 0);
  else if (event.target.matches("#item img")) event.target.classList.toggle("full-size");
}

function onSubmit(event) {
  const form = event.target;
  if (form.method === "dialog") return;
  event.preventDefault();
  if (form === $("note-form")) return finishNote();
  const name = form.elements.reviewer.value;
  if (!name.trim()) return;
  setReviewer(name);
  start();
}

function welcome() {
  look.theme = recall("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  const known = recall(pack.manifest.id) ?? pack.manifest.reviewer;
  $("known").hidden = !known;
  $("known").elements.reviewer.value = known ?? "";
  $("known-name").textContent = known;
  const kept = known && recall(workKey(known))?.trail.length;
  $("kept").textContent = kept ? `: carry on, with ${kept} of ${total} answered` : "";
  $("name-title").textContent = known ? "Someone else? Your name" : "Your name";
  $("no-script").remove();
  document.body.dataset.stage = "welcome";
  $("app").hidden = false;
}

addEventListener("keydown", onKey);
addEventListener("click", onClick);
addEventListener("submit", onSubmit);
addEventListener("beforeunload", (event) => work.unsaved.length && event.preventDefault());
addEventListener("scroll", noteReading, true);
addEventListener("resize", noteReading);
$("item").addEventListener("error", (event) => event.target.replaceWith("(This image is damaged, and cannot be shown.)"), true);
$("note").addEventListener("input", () => record(position, { note: $("note").value }));
$("earlier-file").addEventListener("change", (event) => loadFile(event.target.files[0]));
$("rows").addEventListener("click", (event) => {
  const row = event.target.closest("button");
  if (!row) return;
  $("list").close();
  show(Number(row.value));
});
$("rows").addEventListener("keydown", (event) => {
  const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (sibling) event.preventDefault();
  event.target.closest("li")[sibling]?.firstElementChild.focus();
});
welcome();
