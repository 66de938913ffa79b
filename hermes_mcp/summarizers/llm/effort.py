"""How much the model is asked to think."""


class Effort:
    """The effort to send. That of "auto" is given up for a server that turns out not to take it."""

    def __init__(self, setting: str) -> None:
        self.is_optional = setting == "auto"
        self.level: str | None = {"auto": "low", "omit": None}.get(setting, setting)

    def give_up(self) -> None:
        self.level = None
