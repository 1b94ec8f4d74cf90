"""Where a store keeps its files."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Folder:
    """The folder of one store."""

    path: Path

    @classmethod
    def default(cls) -> "Folder":
        return cls(Path(os.environ.get("AGTRACE_DIR") or ".agtrace").expanduser().absolute())

    @property
    def journals(self) -> Path:
        return self.path / "journals"

    @property
    def database(self) -> Path:
        return self.path / "log.duckdb"

    def boards_of(self, run: str) -> list[Path]:
        """Return where a run's processes take their numbers, post causes, and count writes."""
        return [self.path / "boards" / f"{run}.{use}" for use in ("numbers", "causes", "ticks")]

    def create(self) -> None:
        """Make the store, readable by its owner only and ignored by git."""
        if not self.journals.is_dir():
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not any(self.path.iterdir()):  # a folder with other files in it is the user's
                self.path.chmod(0o700)
                (self.path / ".gitignore").write_text("*\n")
            self.journals.mkdir(mode=0o700, exist_ok=True)

    def key(self) -> bytes:
        """Return the secret that keys this store's masks. It is never exported."""
        file = self.path / "mask.key"
        if not file.exists():
            self.create()
            draft = self.path / f"mask.{os.urandom(6).hex()}.new"
            draft.touch(mode=0o600)
            try:
                draft.write_bytes(os.urandom(32))
                os.link(draft, file)  # unlike a rename, this loses to a process that came first
            except FileExistsError:
                pass
            except OSError:  # a file system without links
                draft.rename(file)
            finally:
                draft.unlink(missing_ok=True)
        return file.read_bytes()
