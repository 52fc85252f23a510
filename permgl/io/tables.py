"""Read a table file of any format, or say in one message why that cannot be done."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from permgl.io import workbooks
from permgl.io.file_table import FileTable
from permgl.io.formats import FORMAT_OPTIONS, WORKBOOK, Format, format_of
from permgl.sources import Files
from permgl.support.errors import PermglError, printable
from permgl.support.limits import require_room_to_read, require_shape


class Preview(NamedTuple):
    """What a dialog can offer before the table is read."""

    names: list[str]  # of the columns; none if there is a refusal
    sheets: list[str]  # of a workbook
    sheet: str | None  # the one that has these columns
    options: tuple[str, ...]  # those of FORMAT_OPTIONS that apply
    refusal: str = ""


def read_table(source: Files, text: Sequence[str] | None = None) -> FileTable:
    """Read the table. `text` names the columns that a model knows as text; None with no model."""
    with _reading(source) as form:
        for name in FORMAT_OPTIONS:
            if name not in form.options and getattr(source, name) != getattr(Files, name):
                raise PermglError(
                    f"--{name.replace('_', '-')} does not apply to {form.name}. Leave it out."
                )
        require_room_to_read(source.table.stat().st_size, printable(source.table.name))
        table = form.read(source, text)
    require_shape(*table.frame.shape)
    return table


def preview(source: Files) -> Preview:
    """A table's columns and sheets. Where the format allows, only its top is read."""
    found = Preview([], [], None, ())
    try:
        with _reading(source) as form:
            found = found._replace(options=form.options)
            if form is WORKBOOK:
                found = found._replace(sheets=workbooks.sheet_names(source.table))
                sheet, header = workbooks.top(source)
                found = found._replace(sheet=sheet)
                header.require_names(source)
                return found._replace(names=header.names)
            if form.column_names:
                return found._replace(names=form.column_names(source))
            return found._replace(names=list(form.read(source, None).frame))
    except PermglError as error:
        return found._replace(refusal=str(error))


def require_file(path: Path) -> None:
    """Refuse a path that is no file, or an empty one."""
    if not path.is_file():
        state = "is not a regular file" if path.exists() else "does not exist"
        raise PermglError(f"{printable(path)} {state}. Give the path of a saved file.")
    if path.stat().st_size == 0:
        raise PermglError(f"{printable(path)} is empty. Save or export it again.")


@contextmanager
def _reading(source: Files) -> Iterator[Format]:
    """Gives the file's format, and turns whatever its reader raises into one message."""
    name, form = printable(source.table.name), None
    try:
        if not source.table.is_dir():
            require_file(source.table)
        yield (form := format_of(source.table))
    except (PermglError, MemoryError):
        raise
    except ImportError as error:
        package = printable(form.package if form and form.package else error.name)
        raise PermglError(f"Reading {name} needs another package: pip install {package}") from None
    except UnicodeError:
        raise PermglError(
            f"{name} is binary, or text that is not {printable(source.encoding.upper())}. Name its "
            "encoding (--encoding), such as cp1252 for Western Windows, utf-16 or shift-jis."
        ) from None
    except PermissionError:
        raise PermglError(f"There is no permission to read {name}.") from None
    except NotImplementedError as error:
        reason = printable(str(error).rpartition(": ")[2][:200]).rstrip(".")
        raise PermglError(
            f"{name} holds something that its reader cannot take ({reason}). Save it again with "
            "plain types, such as numbers of 64 bits and text."
        ) from error
    except Exception as error:
        reason = str(error).removeprefix("Error tokenizing data. C error: ").strip().rstrip(".")
        raise PermglError(
            f"{name} is damaged, truncated or not in the format of its suffix: "
            f"{printable(reason[:300])}. Mend it or export it again."
        ) from error
