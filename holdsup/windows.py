"""Asking Windows when a file last changed.

Python cannot say: on Windows `st_ctime` is when the file was created, and a copy keeps the `st_mtime` of its source.
"""

import ctypes
import sys
from ctypes import wintypes

from holdsup.files import StrPath

assert sys.platform == "win32"

# Constants of the Windows API.
FILE_READ_ATTRIBUTES = 0x80
FILE_SHARE_READ_WRITE_DELETE = 7
OPEN_EXISTING = 3
FILE_FLAG_BACKUP_SEMANTICS = 0x02000000  # lets a folder be opened too
FILE_BASIC_INFO = 0
INVALID_HANDLE_VALUE = wintypes.HANDLE(-1).value

NANOSECONDS_PER_TICK = 100
UNIX_EPOCH_TICKS = 116_444_736_000_000_000  # Windows counts from 1601

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = wintypes.HANDLE


def change_time_ns(path: StrPath) -> int:
    """Return when a file last changed, in nanoseconds since 1970, or 0 where the file system keeps no such time."""
    handle = _kernel.CreateFileW(
        str(path),
        FILE_READ_ATTRIBUTES,
        FILE_SHARE_READ_WRITE_DELETE,
        None,  # no security attributes
        OPEN_EXISTING,
        FILE_FLAG_BACKUP_SEMANTICS,
        None,  # no template file
    )
    if handle == INVALID_HANDLE_VALUE:
        raise ctypes.WinError(ctypes.get_last_error())
    info = (ctypes.c_int64 * 5)()
    _kernel.GetFileInformationByHandleEx(wintypes.HANDLE(handle), FILE_BASIC_INFO, info, ctypes.sizeof(info))
    _kernel.CloseHandle(wintypes.HANDLE(handle))
    _created, _accessed, _written, changed, _attributes = info
    return max(0, changed - UNIX_EPOCH_TICKS) * NANOSECONDS_PER_TICK
