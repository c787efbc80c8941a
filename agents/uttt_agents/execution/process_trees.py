"""Starting a process so that it, and all that it starts, ends with ours even after a kill."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any

Started = tuple["subprocess.Popen[bytes]", Callable[[], object]]

if sys.platform == "win32":
    from ctypes import wintypes

    _CREATE_SUSPENDED, _EXTENDED_LIMITS, _KILL_ON_JOB_CLOSE = 0x4, 9, 0x2000
    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateJobObjectW.restype = wintypes.HANDLE

    class _Limits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of 144 bytes on 64-bit Windows."""

        _fields_ = (
            ("time_limits", ctypes.c_int64 * 2),
            ("flags", wintypes.DWORD),
            ("other_limits", ctypes.c_int64 * 15),
        )

    def start_tree(words: list[str], **options: Any) -> Started:
        """The process, and a function that kills it with its descendants.

        They are in a job object, which Windows kills when our handle to it closes.
        """
        # Suspended, so that it starts nothing outside the job. In its own group, it gets no Ctrl-C.
        flags = _CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
        process = subprocess.Popen(words, creationflags=flags, **options)
        handle = wintypes.HANDLE(process._handle)  # type: ignore[attr-defined]
        job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE)
        size = ctypes.sizeof(limits)
        if not (
            _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, ctypes.byref(limits), size)
            and _kernel.AssignProcessToJobObject(job, handle)
        ):
            process.kill()
            raise ctypes.WinError(ctypes.get_last_error())
        ctypes.WinDLL("ntdll").NtResumeProcess(handle)  # Popen keeps no handle to the thread
        return process, lambda: _kernel.CloseHandle(job)

else:
    # Waits for the end of its input, which comes when we die, however that happens.
    _GUARD = 'read _; kill -s KILL -- "-$0"'

    def start_tree(words: list[str], **options: Any) -> Started:
        """The process, and a function that kills it with its descendants.

        They are in a process group, which a shell that guards it kills if we cannot.
        """
        process = subprocess.Popen(words, start_new_session=True, **options)
        guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, str(process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

        def kill() -> None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            with guard:
                guard.kill()

        return process, kill
