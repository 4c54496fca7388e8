"""Makes docs/report.png, the top of the HTML report of a real run. It needs chromium and a package index."""

import subprocess
import sys
import tempfile
from pathlib import Path

PICTURE = Path(__file__).resolve().with_name("report.png")
FILES = {
    "old.txt": "packaging==21.3\npyparsing==3.0.9\nsix==1.16.0\n",
    "new.txt": "packaging==24.2\npyparsing==3.2.1\nsix==1.17.0\n",
    # This error names no file. The traceback does, but lies below the picture's edge.
    "release.py": "from packaging import version\n\nprint(version.parse('nightly'))\n",
}
WIDTH, HEIGHT = 900, 492


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in FILES.items():
            (folder / file).write_text(text)
        run = ["run", "--good", "old.txt", "--bad", "new.txt", "--out", "run", "--", "python", "release.py"]
        subprocess.run([sys.executable, "-m", "bisect_env", *run], cwd=folder, check=True)
        flags = [
            "--headless",
            "--no-sandbox",  # which root cannot use; the page is our own and has no script
            "--hide-scrollbars",
            f"--user-data-dir={folder / 'profile'}",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--window-size={WIDTH},{HEIGHT}",
            f"--screenshot={PICTURE}",
        ]
        subprocess.run(["chromium", *flags, (folder / "run/report.html").as_uri()], check=True, timeout=120)


if __name__ == "__main__":
    main()
