"""How a result shows itself. `output` is a later layer, so it loads only then."""


class Displayed:
    """A result that `output.summaries` can show in a terminal and in a notebook."""

    def __repr__(self) -> str:
        from tegraph.output.summaries import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from tegraph.output.summaries import as_html

        return as_html(self)
