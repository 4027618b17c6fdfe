"""When a file last changed. On Windows, Python's `st_ctime` is when it was made, and a copy keeps its `st_mtime`."""

import ctypes
import sys
from ctypes import wintypes

from holdsup.files import StrPath

assert sys.platform == "win32"

READ_ATTRIBUTES, SHARE_ALL, OPEN_EXISTING, FOLDERS_TOO, BASIC_INFO = 0x80, 7, 3, 0x02000000, 0
UNIX_EPOCH = 116_444_736_000_000_000  # in steps of 100 ns from 1601
_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = wintypes.HANDLE


def change_time_ns(path: StrPath) -> int:
    """0 where the file system keeps none."""
    handle = _kernel.CreateFileW(str(path), READ_ATTRIBUTES, SHARE_ALL, None, OPEN_EXISTING, FOLDERS_TOO, None)
    if handle == wintypes.HANDLE(-1).value:
        raise ctypes.WinError(ctypes.get_last_error())
    about = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO: made, read, written, changed, attributes
    _kernel.GetFileInformationByHandleEx(wintypes.HANDLE(handle), BASIC_INFO, about, ctypes.sizeof(about))
    _kernel.CloseHandle(wintypes.HANDLE(handle))
    return max(0, about[3] - UNIX_EPOCH) * 100
