// Uses the report as a reader would, and leaves what it saw at the end of the page for reporting.rs.

/** @param {string} selector */
const visible = (selector) => [...document.querySelectorAll(selector)].filter((found) => found.checkVisibility());
const secondColumn = () => visible(".tasks td:nth-child(2)").map((cell) => cell.textContent).join(" ");

function sorted() {
  visible(".tasks th button")[1].dispatchEvent(new MouseEvent("click", { bubbles: true }));
  return secondColumn();
}

/**
 * @param {string} selector
 * @param {string} value
 */
function enter(selector, value) {
  const control = Object.assign(visible(selector)[0], { value });
  ["input", "change"].forEach((kind) => control.dispatchEvent(new Event(kind)));
}

/** @param {string} words */
function filtered(words) {
  enter(".tasks input", words);
  return secondColumn();
}

enter("select", "run time");
const found = {
  title: document.title,
  fetched: performance.getEntriesByType("resource").length,
  overflows: document.documentElement.scrollWidth > innerWidth,
  ascending: sorted(),
  descending: sorted(),
  filtered: ["FAILED", "n=10", "n<100 status!=failed", "nowhere"].map(filtered),
  charted: visible(".multiples .y-title")[0].textContent,
};
document.body.append(Object.assign(document.createElement("pre"), { id: "found", textContent: JSON.stringify(found) }));
