// Names that are shown together, made short enough to read without making any two alike.

const ROOMY_CELLS = 24; // A name up to this wide is never shortened.
const PHRASE_CELLS = 40; // Nor is one with spaces up to this wide. It wraps well, and reads badly without a word.
// Controls, line breaks and whatever overrides the direction of text. Joiners are part of a script.
const UNSEEN = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\u200b\u202a-\u202e\u2066-\u2069\ufeff]/gu;
const WIDE = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe4f\uff00-\uff60\u{20000}-\u{3fffd}\p{Emoji_Presentation}]|\ufe0f/u;
const SEPARATORS = /[\s._/:|=,-]+$/u;
const segmenter = Intl.Segmenter && new Intl.Segmenter();

const lettersOf = (text) => (segmenter ? Array.from(segmenter.segment(text), ({ segment }) => segment) : [...text]);
// Each word keeps the separators that follow it.
const wordsOf = (text) => text.split(/(?<=[\s._/:|=,-])(?![\s._/:|=,-])/u);
// The width in a fixed-width font, where CJK letters and emoji take two cells.
const cellsOf = (text) => (/^[ -~]*$/.test(text) ? text.length : sum(lettersOf(text).map((letter) => (WIDE.test(letter) ? 2 : 1))));

function visibleText(text) {
  const spelt = text.replace(UNSEEN, (letter) => {
    const hex = letter.codePointAt(0).toString(16);
    return { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[letter] ?? (hex.length > 2 ? `\\u${hex}` : `\\x${hex.padStart(2, "0")}`);
  });
  return spelt && spelt === spelt.trim() ? spelt : `"${spelt}"`;
}

// Gives a Map from each name to its short form. A name that is too wide loses the words that most
// others with its first word have too, but never its last, nor so many that it reads like another.
function shortNames(names, room = ROOMY_CELLS) {
  const all = [...new Set(names)].map((name) => ({ name, text: visibleText(name), words: wordsOf(visibleText(name)) }));
  const taken = new Set(all.map(({ text }) => text));
  const families = new Map(all.map(({ words }) => [words[0], []]));
  for (const each of all) families.get(each.words[0]).push(each);
  for (const family of families.values()) dropShared(family, room, taken);
  return new Map(all.map(({ name, text }) => [name, text]));
}

function dropShared(all, room, taken) {
  const bare = (word) => word.replace(SEPARATORS, "");
  // "door:on" and "door:off" are one thing, so "door" does not count as shared.
  const stems = new Map(all.map(({ words }) => [words.slice(0, -1).join(""), words.slice(0, -1)]));
  const uses = new Map();
  for (const words of stems.values()) for (const word of new Set(words.map(bare))) uses.set(word, (uses.get(word) ?? 0) + 1);
  for (const [shared, count] of [...uses].sort((a, b) => b[1] - a[1])) {
    if (count <= Math.max(1, stems.size / 2)) break;
    const wide = all.filter(({ text }) => cellsOf(text) > (text.includes(" ") ? PHRASE_CELLS : room)).map((each) => {
      const words = each.words.map((word, at) => (at < each.words.length - 1 && bare(word) === shared ? "…" : word));
      return { each, words, text: words.join("").replace(/(?:[._/-]?…)+/gu, "…") };
    });
    const alike = new Map();
    for (const { text } of wide) alike.set(text, alike.has(text));
    for (const { each, words, text } of wide) {
      if (alike.get(text) || taken.has(text)) continue;
      taken.add(text);
      Object.assign(each, { words, text });
    }
  }
}

// Gives a function that makes the element for any of `names`. What is still long wraps between words.
function namer(names, room = ROOMY_CELLS) {
  const short = shortNames(names, room);
  return (name) => el("bdi", { class: "named", title: visibleText(name) }, breakable(short.get(name) ?? visibleText(name)));
}

const breakable = (text) => (text.length > ROOMY_CELLS * 0.75 ? wordsOf(text).flatMap((word, at) => (at ? [el("wbr", {}), word] : [word])) : [text]);

// Lines of at most `room` cells, for SVG, which does not wrap.
function wrappedLines(text, room) {
  const lines = [""];
  const words = wordsOf(text).flatMap((word) => word.split(/(?<=.…)/u));
  for (const piece of words.flatMap((word) => (cellsOf(word.trimEnd()) > room ? lettersOf(word) : [word]))) {
    if (lines.at(-1) && cellsOf((lines.at(-1) + piece).trimEnd()) > room) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines.map((line) => line.trimEnd());
}
