from xlalab.xla import ffi

VARIANTS = ("old", "new", "best")


def refusal(handler, frame):
    """The message with which the handler refuses the frame, or None if it takes it."""
    try:
        handler.call(frame)
    except ffi.CallError as error:
        assert error.code == ffi.ErrorCode.INVALID_ARGUMENT
        return str(error)
    return None
