"""The pages in a real Chromium: a trace of 40,000 spans, and a list of 10,000 runs.

Each time runs from the start of the navigation, in a new tab, until rows have been painted.
"""

import shutil
import statistics

from chain import SHAPES, SPANS, trace
from collecting.served import serving
from harness import report
from large_store import RUNS, write_runs
from playwright.sync_api import sync_playwright

from runfacts.bundles.local.store import LocalStore
from runfacts.bundles.records import RunStarted

FRAMES = 180
WATCH = """
    window.painted = (selector) => new Promise((resolve) => {
        const watcher = new MutationObserver(look);
        function look() {
            if (!document.querySelector(selector)) return;
            watcher.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
        }
        watcher.observe(document, { subtree: true, childList: true, attributes: true });
        look();
    });
"""
# Gives the time between frames, while each frame scrolls by `pixels`.
SCROLL = """async ([frames, pixels]) => {
    const scroller = document.querySelector("[role=tree]"), times = [];
    scroller.scrollTop = 0;
    for (let frame = 0; frame <= frames; frame++) {
        times.push(await new Promise(requestAnimationFrame));
        scroller.scrollTop += pixels;
    }
    if (scroller.scrollTop < frames * pixels) throw new Error("It did not scroll.");
    return times.slice(1).map((time, at) => time - times[at]);
}"""


def opened(browser, url, selector):
    page = browser.new_page()
    page.add_init_script(f"{WATCH}; window.first = painted({selector!r});")
    page.goto(url, wait_until="commit")
    return page, page.evaluate("window.first")


def measure_trace(browser, store, url):
    writer = store.begin(RunStarted(origin="imported"))
    writer.append([trace(SHAPES["bushy"])])
    writer.project()
    writer.finish()
    for turn in ("first", "second"):
        page, ms = opened(browser, f"{url}/#/runs/{writer.run}/steps/1", "[role=treeitem]")
        report(f"{SPANS:,} spans: waterfall usable, {turn} visit", ms, "ms", at_most=2_000)
        report("  the chain is drawn", page.evaluate("painted('.node')"), "ms")
        done = page.evaluate("painted('main:not(:has([aria-busy]))')")
        report("  every panel and diagnostic is there", done, "ms")
        if turn == "first":
            page.close()
    page.get_by_text(f"{SPANS:,} spans, 0 logs").wait_for()
    for name, pixels in (("by the wheel", 120), ("by dragging", 5_000)):
        gaps = page.evaluate(SCROLL, [FRAMES, pixels])
        report(f"  scrolling {name}", 1000 / statistics.mean(gaps), "frames/s", at_least=55)
    page.close()


def measure_list(browser, store, url):
    write_runs(store, RUNS)
    # Each run is summarised once, when it is first listed. large_store.py measures that.
    store.summaries([ref.run for ref in store.runs()])
    for name, query in (("opens", ""), ("opens filtered", "?text=pytest")):
        times = []
        for _ in range(4):
            page, ms = opened(browser, f"{url}/#/runs{query}", "tbody tr")
            page.get_by_text(f"of {RUNS:,} runs").wait_for()
            page.close()
            times.append(ms)
        report(f"{RUNS:,} runs: the list {name}", statistics.median(times[1:]), "ms", at_most=300)
        report("  the first time", times[0], "ms")


def main():
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser = launched.new_context(viewport={"width": 1366, "height": 850})
        for measure in (measure_trace, measure_list):
            with serving() as server:
                url = f"http://127.0.0.1:{server.port}"
                # The browser's own start is no part of a page's time.
                opened(browser, url, "main h1")[0].close()
                measure(browser, LocalStore(server.store), url)


if __name__ == "__main__":
    main()
