"""Makes viewer.png: the demo's overwrite, as the viewer opens it.

Usage: python docs/screenshot.py
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.project import Project
from support.viewer import browsing, serving


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("This needs chromium on PATH.")
    with TemporaryDirectory() as folder, browsing(chromium) as browser:
        project = Project(Path(folder))
        project.agtrace("demo")
        [run] = [found["run"] for found in project.findings() if found["kind"] == "overwrite"]
        with serving(project, run) as url:
            page = browser.new_page(
                viewport={"width": 1280, "height": 720}, device_scale_factor=1.5
            )
            page.goto(url)
            page.wait_for_selector("svg.marks .mark-symbol path")
            page.get_by_role("button", name="Export").wait_for()
            page.wait_for_load_state("networkidle")
            page.screenshot(path=Path(__file__).with_name("viewer.png"))


if __name__ == "__main__":
    main()
