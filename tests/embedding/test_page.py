"""The page of `kcc explain --html`, in a real browser."""

import html
import json
import re
import shutil

from conftest import KCC, ROOT, require, run

CLICKS = """
<script>
const texts = (selector) => Array.from(document.querySelectorAll(selector))
  .filter((element) => element.checkVisibility()).map((element) => element.textContent).join("\\n");
const click = (line) => {
  document.querySelector(`#source [data-at="0:${line}"]`).click();
  const entry = document.querySelector("select").value;
  return { entry, ir: texts("#ir .chosen"), assembly: texts("#assembly .chosen"), badges: texts("mark") };
};
document.title = JSON.stringify([click(9), click(17)]);
</script>
"""


def test_a_click_on_a_line_marks_its_code(tmp_path):
    browser = shutil.which("chromium")
    require(browser, "chromium")
    page = tmp_path / "page.html"
    run(KCC, "explain", ROOT / "examples/host/kernels.k", "--html", page)
    page.write_text(page.read_text() + CLICKS)
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/profile",
    ]
    shown = run(browser, *flags, "--dump-dom", page.as_uri(), timeout=120)
    saxpy, gather = json.loads(
        html.unescape(re.search("<title>(.*)</title>", shown)[1])
    )

    assert (saxpy["entry"], saxpy["badges"]) == ("saxpy$dense on sm_75", "")
    assert "store" in saxpy["ir"] and "fma" in saxpy["assembly"]
    assert (gather["entry"], gather["badges"]) == ("gather$dense on sm_75", "check")
    assert "bounds" in gather["ir"] and "fma" not in gather["assembly"]
