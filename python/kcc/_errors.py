"""What can go wrong."""


class Error(Exception):
    """The base of kcc's exceptions."""


class _Located(Error):
    def __init__(self, message: str, file: str | None = None, line: int | None = None, code: str = "") -> None:
        super().__init__(message, file, line, code)
        self.file = file
        self.line = line
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


class CompileError(_Located):
    """A kernel has errors. `file`, `line` and `code` are those of the first."""


class KernelFault(_Located):
    """A kernel did something wrong at `file` and `line`. The device is still usable."""


class LaunchError(Error):
    """The arguments or the launch shape do not suit the kernel."""


class DeviceError(Error):
    """A device is missing, or its driver failed."""


class CompileWarning(UserWarning):
    """Something in a kernel is probably not what was meant."""
