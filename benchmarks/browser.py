"""The playground on a cold cache, from a host on loopback that compresses nothing.

./run python benchmarks/browser.py [--pyodide FOLDER] [--site FOLDER] [--browser chromium|firefox] [--visits 3]

The page times itself, so both browsers are measured alike and neither needs a driver.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import unquote

from collviz.cli.output import print_table
from collviz.course.live.build import build_live_site

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import needs
from tests.support.browser import QUIET
from tests.support.hosting import hosted
from tests.support.pyodide import stand_in

PATIENCE_SECONDS = 240
PROBE = """
const part = (id) => document.getElementById(id);
const until = async (done) => {
  while (!done()) await new Promise((go) => setTimeout(go, 10));
  return performance.now();
};
const judged = () => part("verdict").dataset.ok && part("results").dataset.stale === "false";
const idle = () => document.body.dataset.state === "idle";
const first = await until(judged), player = await until(() => part("player").firstChild), later = [];
const area = document.querySelector("textarea"), ring = area.value;
part("ranks").value = 8;
let cure;
for (const code of [ring, ring.replace(", reduce=True)", ")"), ring.replace("source=left)", "source=right)")]) {
  await until(idle);
  area.value = code;
  const start = performance.now();
  part("run").click();
  later.push(await until(judged) - start);
  cure = await until(() => !part("others").textContent.startsWith("Looking")) - start;
  if ((part("verdict").dataset.ok === "true") !== (code === ring)) throw new Error("The verdict is wrong.");
}
await until(() => part("player").firstChild);
fetch(`probe.js?${JSON.stringify([first, player, ...later, cure])}`);
"""
# Firefox's own services stay off the network.
FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.shell.checkDefaultBrowser": False,
}


def command(browser, profile):
    if browser == "chromium":
        as_root = ["--no-sandbox"] * (os.geteuid() == 0)
        return [
            needs.chromium(),
            "--headless",
            "--no-first-run",
            f"--user-data-dir={profile}",
            *QUIET,
            *as_root,
        ]
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in FIREFOX_SETTINGS.items())
    Path(profile, "user.js").write_text("".join(lines))
    return [needs.program("firefox-esr", "apt install firefox-esr"), "--headless", "--profile", profile]


def visit(browser, site):
    """Megabytes, and then the seconds that the page reports, in a new profile."""
    with hosted(site) as host, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(
            [*command(browser, profile), f"{host.address}playground/timed.html"], **quiet
        )
        try:
            for _ in range(PATIENCE_SECONDS * 4):
                time.sleep(0.25)
                if reports := [name.partition("?")[2] for name, _ in host.sent if "probe.js?" in name]:
                    seconds = [each / 1000 for each in json.loads(unquote(reports[0]))]
                    return sum(size for _, size in host.sent) / 1e6, *seconds
            sys.exit(f"{browser} did not give the right verdicts within {PATIENCE_SECONDS} s.")
        finally:
            process.terminate()
            process.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pyodide", type=Path, help="the runtime; by default the tests' stand-in")
    parser.add_argument("--site", type=Path, help="a site that was built with --pyodide")
    parser.add_argument("--browser", action="append", choices=["chromium", "firefox"])
    parser.add_argument("--visits", type=int, default=3)
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch, "site")
        if options.site:
            shutil.copytree(options.site, site)
        else:
            build_live_site(site, options.pyodide or stand_in(), None, lambda text: None)
        page = (site / "playground/index.html").read_text(encoding="utf-8")
        timed = page.replace("</body>", '<script type="module" src="probe.js"></script></body>')
        (site / "playground/timed.html").write_text(timed, encoding="utf-8")
        (site / "playground/probe.js").write_text(PROBE)
        for browser in options.browser or ["chromium"] + ["firefox"] * bool(shutil.which("firefox-esr")):
            visits = [visit(browser, site) for _ in range(options.visits)]
            rows.append([browser, *(f"{statistics.median(each):.2f}" for each in zip(*visits, strict=True))])
    header = ["measured, s", "MB", "first verdict", "player", "8 ranks: right", "overwritten", "deadlock"]
    print_table([*header, "its cure"], [*rows, ["target", 15, 6, "", 1, 1, 1, ""]])


if __name__ == "__main__":
    main()
