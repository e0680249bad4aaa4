"""The stop button's exception, for code that can say where it was stopped."""


class Interrupted(KeyboardInterrupt):
    """A notebook shows its message, and no traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"KeyboardInterrupt: {self}"]
