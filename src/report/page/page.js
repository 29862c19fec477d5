// Chooses among the panels of the report, and sorts and filters its tables. The page can be read without it.

const FIRST_ROWS = 15;
const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * @template {Element} T
 * @param {Element} parent
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
function all(parent, selector, type) {
  return [...parent.querySelectorAll(selector)].flatMap((found) => (found instanceof type ? [found] : []));
}

/**
 * A cell's exact figure, or NaN.
 * @param {HTMLElement} cell
 */
function figure(cell) {
  const text = cell.dataset.v ?? cell.textContent;
  return text.trim() === "" ? NaN : Number(text.replace(/^([+-]?)inf$/i, "$1Infinity"));
}

/**
 * Figures come before text, and empty cells last, whichever way the column runs.
 * @param {HTMLElement} a
 * @param {HTMLElement} b
 * @param {number} sign
 */
function compare(a, b, sign) {
  const rank = (/** @type {HTMLElement} */ cell) => (cell.textContent === "" ? 2 : Number(isNaN(figure(cell))));
  return rank(a) - rank(b) || sign * (figure(a) - figure(b) || collator.compare(a.textContent, b.textContent));
}

/**
 * One word of a filter: `name=value`, `name<2` or `name>=2` for a column, or else text to find in any.
 * @param {string} word
 * @param {string[]} names
 * @returns {(row: HTMLTableRowElement) => boolean}
 */
function test(word, names) {
  const [, name, sign, wanted] = /^(.+?)(<=|>=|!=|[<>=])(.*)$/.exec(word) ?? [];
  const column = names.indexOf(name);
  if (column < 0) return (row) => [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(word));
  if (wanted === "") return () => true;
  return (row) => {
    const [cell, limit] = [row.cells[column], Number(wanted)];
    const same = cell.textContent.toLowerCase() === wanted || figure(cell) === limit;
    if (sign === "!=") return !same;
    return (sign.endsWith("=") && same) || (sign[0] === "<" && figure(cell) < limit) || (sign[0] === ">" && figure(cell) > limit);
  };
}

/** @param {HTMLElement} tasks */
function enliven(tasks) {
  const [body] = all(tasks, "tbody", HTMLTableSectionElement);
  const [filter] = all(tasks, "input", HTMLInputElement);
  const [count] = all(tasks, "output", HTMLOutputElement);
  const [more] = all(tasks, ".more", HTMLButtonElement);
  const headings = all(tasks, "th", HTMLTableCellElement);
  const names = headings.map((heading) => heading.textContent.toLowerCase().replaceAll(" ", "_"));
  const rows = [...body.rows];
  let most = FIRST_ROWS;
  const show = () => {
    const tests = filter.value.toLowerCase().split(/\s+/).filter(Boolean).map((word) => test(word, names));
    const matching = rows.filter((row) => tests.every((holds) => holds(row)));
    body.replaceChildren(...matching.slice(0, most));
    count.value = `${matching.length} of ${rows.length}`;
    more.hidden = matching.length <= most;
  };
  headings.forEach((heading, column) =>
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      rows.sort((a, b) => compare(a.cells[column], b.cells[column], sign));
      show();
    }),
  );
  filter.addEventListener("input", show);
  more.addEventListener("click", () => {
    most *= 5;
    show();
  });
  show();
}

/** @param {HTMLElement} choice */
function offer(choice) {
  const panels = all(choice, ":scope > .panel", HTMLElement);
  for (const select of all(choice, ":scope > label > select", HTMLSelectElement)) {
    select.addEventListener("change", () =>
      panels.forEach((panel, index) => panel.classList.toggle("unchosen", index !== select.selectedIndex)),
    );
  }
}

all(document.body, ".tasks", HTMLElement).forEach(enliven);
all(document.body, ".choice", HTMLElement).forEach(offer);
document.body.classList.add("scripted");
