"""A Windows PC to run the zip on: this computer if it is one, and otherwise Wine with a drive C of its own."""

import getpass
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path, PureWindowsPath

import psutil
from reviewing import Reader
from waiting import eventually

WINE = Path("/usr/lib/wine")
CONDA = Path(__file__).parents[1] / "build" / "windows-python"
"""Where `make windows` leaves the whole of Python, with Microsoft's C runtime."""
PATIENCE_S = 600
_MARK = "BLADDERWALL_TEST_PC"
"""In the environment of every process that is started here, so that no other is taken for one of them."""

_LIBRARIES = {
    "mscoree,mshtml": "",  # Wine would offer to download these
    "winedbg.exe,winemenubuilder.exe": "",  # the first would hold a crashed program for ever
    "propsys": "",  # Wine 8's lacks a function that `platform` calls. With none at all, `platform` does without
    "ucrtbase": "n,b",  # Wine 8's lacks functions that NumPy calls
    "concrt140,msvcp140,msvcp140_1,vcomp140,vcruntime140,vcruntime140_1": "n",  # Wine has these, and Windows does not
}


class Window(subprocess.Popen):
    """A running command, and all that it has `said`. Under Wine, Python starts only with pipes for its streams."""

    def __init__(self, command, **options):
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        self.stdin.close()
        self.said = ""
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self):
        with self.stdout:
            for line in self.stdout:
                self.said += line.decode("latin-1")

    def says(self, pattern):
        eventually(lambda: not self._listener.is_alive() or re.search(pattern, self.said))
        found = re.search(pattern, self.said)
        assert found, self.said
        return found

    def ends_with(self, status):
        ended = self.wait(PATIENCE_S)
        self._listener.join(10)  # a browser that it started may hold the pipe
        assert ended == status, self.said
        return self.said


def open_demo_report(page):
    """Click from the start page to the demo's report, and give its tab."""
    page.get_by_role("button", name="Try the demo").click()
    page.get_by_label("Your name or initials").wait_for(timeout=1000 * PATIENCE_S)
    Reader(page).button("Report and export")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open the report").click()
    opened.value.wait_for_load_state()
    return opened.value


class PC:
    """`drive` holds the program and the user's `home`."""

    def __init__(self, folder):
        self.drive, self.home = folder, folder / "user"
        self.environment = os.environ | {_MARK: str(folder), "USERPROFILE": str(self.home)}
        local, documents = self.home / "AppData" / "Local", self.home / "Documents"
        self.environment |= {"APPDATA": str(local.with_name("Roaming")), "LOCALAPPDATA": str(local)}
        self.environment |= {"WIN_PD_OVERRIDE_LOCAL_APPDATA": str(local), "WIN_PD_OVERRIDE_PERSONAL": str(documents)}
        self.runner = []

    @property
    def program(self):
        """Spaces, accents, letters outside the PC's code page, and signs that cmd reads as its own."""
        return self.drive / "Hôpital (Łódź) R&D! 膀胱" / "bladderwall"

    def switch_on(self):
        self.home.mkdir(parents=True)

    def switch_off(self):
        self.end_pythons()

    def path(self, path):
        """As Windows spells it."""
        return str(path)

    def unzip(self, path):
        with zipfile.ZipFile(path) as archive:
            archive.extractall(self.program.parent)

    def start(self, file, *arguments):
        """Start one of the program's files, in the user's home."""
        words = [self.path(word) if isinstance(word, Path) else str(word) for word in arguments]
        command = [*self.runner, self.path(self.program / file), *words]
        return Window(command, cwd=self.home, env=self.environment)

    def run(self, *arguments, file="bladderwall.cmd", status=0):
        """What a command says."""
        return self.start(file, *arguments).ends_with(status)

    def double_click(self):
        """The app's window, and the link that it sends to the browser."""
        window = self.start("Start bladderwall.cmd")
        return window, window.says(r"http://\S+")[0]

    def pythons(self):
        found = psutil.process_iter(["environ", "name"])
        ours = (each for each in found if (each.info["environ"] or {}).get(_MARK) == self.environment[_MARK])
        return [each for each in ours if each.info["name"] == "python.exe"]

    def end_pythons(self):
        for process in self.pythons():
            with suppress(psutil.Error):
                process.kill()

    def files_of_others(self):
        """All outside the user's home, each with the time of its last change."""
        paths = (Path(folder, name) for folder, _, names in os.walk(self.drive) for name in names)
        return {(path, path.lstat().st_mtime_ns) for path in paths if not path.is_relative_to(self.home)}


class WinePC(PC):
    def __init__(self, folder):
        super().__init__(folder)
        self._folder, self.drive = folder, folder / "wine" / "drive_c"
        self.home = self.drive / "users" / getpass.getuser()
        self.runner = [str(WINE / "wine64")]
        # Wine links Documents to the real home, and shows windows on a real screen, if it finds them.
        self.environment = {_MARK: str(folder), "HOME": str(folder / "no home"), "USER": self.home.name}
        self.environment |= {"WINEPREFIX": str(folder / "wine"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
        self.environment |= {"WINEDLLOVERRIDES": ";".join(f"{names}={how}" for names, how in _LIBRARIES.items())}
        self.environment |= {"PATH": f"{folder}:{os.defpath}"}

    def switch_on(self):
        self.drive.parent.mkdir(parents=True)
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([WINE / "wineserver64", f"-p{PATIENCE_S}"], env=self.environment, check=True, **quiet)
        subprocess.run([*self.runner, "winecfg", "-v", "win10"], env=self.environment, check=True, **quiet)
        system = self.drive / "windows" / "system32"
        shutil.copyfile(CONDA / "ucrtbase.dll", system / "ucrtbase.dll")
        # Wine 8 lacks the library from which Rust, and so pydantic, draws random numbers. This one has no code.
        (exports := self._folder / "random.def").write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        link = ["ld", "-m", "i386pep", "--shared", "--entry", "0", "-o", system / "bcryptprimitives.dll", exports]
        subprocess.run(link, check=True)
        # This PC's browser only notes the link that it is given.
        browser = ["reg", "add", r"HKCR\http\shell\open\command", "/f", "/ve", "/d", "winebrowser.exe %1"]
        subprocess.run([*self.runner, *browser], env=self.environment, check=True, **quiet)
        (opener := self._folder / "xdg-open").write_text('#!/bin/sh\necho "$1" >"$0.new" && mv "$0.new" "$0.link"\n')
        opener.chmod(0o755)

    def switch_off(self):
        subprocess.run([WINE / "wineserver64", "--kill"], env=self.environment, check=False)

    def path(self, path):
        return str(PureWindowsPath("C:/", path.relative_to(self.drive)))

    def double_click(self):
        (opened := self._folder / "xdg-open.link").unlink(missing_ok=True)
        window, _ = super().double_click()
        eventually(opened.exists)
        return window, opened.read_text().strip()


@contextmanager
def new_pc(folder):
    pc = PC(folder) if sys.platform == "win32" else WinePC(folder)
    try:
        pc.switch_on()
        yield pc
    finally:
        pc.switch_off()
